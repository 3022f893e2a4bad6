use coracle_transport::Peer;

use crate::support::*;

#[tokio::test]
async fn only_masters_get_in() {
    let api = Api::start().await;
    api.post(CONFIG_MAPS, named("a")).by(Peer::Anonymous).await.refused(403, "Forbidden");
    api.post(CONFIG_MAPS, named("a")).by(Peer::Untrusted).await.refused(401, "Unauthorized");
    api.get("/api").by(Peer::Anonymous).header("authorization", "Bearer guess").await.refused(401, "Unauthorized");
    assert!(!api.exists(config_map("a")).await);
}

#[tokio::test]
async fn an_impersonated_user_has_only_their_own_rights() {
    let api = Api::start().await;
    let as_ann = || api.get(CONFIG_MAPS).header("impersonate-user", "ann");
    as_ann().await.refused(403, "Forbidden");
    as_ann().header("impersonate-group", "system:masters").await.ok();
}
