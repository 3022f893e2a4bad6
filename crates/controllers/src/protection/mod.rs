use coracle_runtime::Manager;

pub(crate) fn register_claims(_manager: &mut Manager, _name: &str) {}

pub(crate) fn register_volumes(_manager: &mut Manager, _name: &str) {}

pub(crate) fn register_attributes_classes(_manager: &mut Manager, _name: &str) {}
