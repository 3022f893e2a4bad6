use coracle_runtime::Manager;

pub(crate) fn register(_manager: &mut Manager, _name: &str) {}
