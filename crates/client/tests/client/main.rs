//! The client against a real server: Coracle, or the cluster that `CORACLE_TEST_KUBECONFIG` names.

mod calls;
mod connections;
mod credentials;
mod discovery;
mod front;
mod identity;
mod kubeconfig;
mod loading;
mod retries;
mod support;

/// Coracle has no tokens or impersonation yet. Once it has, remove the `ignore`.
macro_rules! reference_only {
    ($($test:ident),*) => {$(
        #[tokio::test]
        #[ignore = "needs real Kubernetes: cargo xtask interop reference/client"]
        async fn $test() {
            identity::$test().await;
        }
    )*};
}

#[tokio::test]
async fn apply_tracks_who_owns_a_field() {
    identity::apply_tracks_who_owns_a_field().await;
}

reference_only!(a_token_signs_in_its_service_account, impersonation_changes_the_user);
