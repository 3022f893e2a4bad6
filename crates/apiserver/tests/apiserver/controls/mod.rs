//! The test controls and forks, which Kubernetes does not have.

mod clock;
mod faults;
mod forks;
mod over_http;

use coracle_apiserver::controls::{Controls, Requests};

use crate::support::*;

async fn controlled() -> (Api, Controls) {
    let api = Api::start_with(|options| options.test_controls = true).await;
    let controls = api.server.controls().unwrap();
    (api, controls)
}

fn config_maps(verb: &str) -> Requests {
    Requests::all().verb(verb).resource("configmaps")
}
