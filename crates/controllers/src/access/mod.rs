use coracle_runtime::Manager;

pub(crate) fn register_aggregation(_manager: &mut Manager, _name: &str) {}

pub(crate) fn register_signing(
    _manager: &mut Manager,
    _name: &str,
    _authority: &std::sync::Arc<coracle_pki::Authority>,
) {
}

pub(crate) fn register_tokens(_manager: &mut Manager, _name: &str, _authority: &str) {}
