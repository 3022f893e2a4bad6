use super::plane::{Plane, api, inline, listening, who_is};
use crate::support::refusal;

#[test]
fn help_lists_what_envtest_looks_for() {
    let plane = Plane::new();
    let lists = |program, flag| {
        let output = plane.command(program).arg("--help").output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap().lines().any(|line| line.trim_start().starts_with(flag))
    };
    assert!(lists("etcd", "--unsafe-no-fsync") && lists("kube-apiserver", "--secure-port"));
    assert!(!lists("kube-apiserver", "--insecure-port"));
}

#[test]
fn what_it_cannot_do_is_named_in_an_error_that_reaches_the_log() {
    let plane = Plane::new();
    for (flags, expected) in [
        ("--audit-webhook-mode batch --oidc-client-id=x", "not support --audit-webhook-mode, --oidc-client-id;"),
        ("--enable-logs-handler", "--enable-logs-handler=true (it is always false)"),
        ("--authorization-mode=Webhook,RBAC", "--authorization-mode=Webhook;"),
        ("--allow-privileged=false", "--allow-privileged=false"),
        ("--advertise-address=192.0.2.1", "--advertise-address=192.0.2.1"),
        ("--feature-gates=WatchList=false", "--feature-gates: Coracle does not support WatchList=false"),
        ("--feature-gates=AllBeta=true", "AllBeta=true"),
        ("--feature-gates=Teleport=true", "\"Teleport\" is not a feature gate"),
        ("--runtime-config=api/all=true", "--runtime-config: Coracle does not support api/all=true"),
        ("--runtime-config=foo/v1=true", "foo/v1=true"),
        ("--runtime-config=batch/v1=false", "batch/v1=false"),
        ("--runtime-config=resource.k8s.io/v1beta1", "resource.k8s.io/v1beta1=true"),
        ("--enable-admission-plugins=EventRateLimit", "lacks the admission plugin EventRateLimit"),
        ("--anonymous-auth=maybe", "--anonymous-auth: \"maybe\" is neither"),
        ("--event-ttl=soon", "--event-ttl"),
        ("--secure-port=0", "--secure-port must be"),
        ("--secure-port", "--secure-port needs a value"),
        ("stray", "\"stray\" is not a flag"),
        ("--client-ca-file=apiserver.key", "--client-ca-file: cannot use"),
        ("--service-account-key-file=absent", "--service-account-key-file: cannot read"),
        ("--service-account-signing-key-file=sa-signer.crt", "--service-account-signing-key-file: cannot use"),
        ("--tls-cert-file=apiserver.crt", "give both or neither"),
        ("--tls-cert-file=apiserver.crt --tls-private-key-file=sa-signer.key", "does not belong"),
        ("--etcd-servers=", "--etcd-servers: it is required"),
    ] {
        let message = refusal(plane.api_server(&Vec::from_iter(flags.split(' '))).env("CORACLE_LOG", "off"));
        assert!(message.contains(expected) && plane.log().ends_with(&message), "{flags}: {message}");
    }
    let message = refusal(plane.command("etcd").arg("--cert-file=a").env("CORACLE_LOG_FILE", "chosen.log"));
    assert!(message.contains("not support --cert-file;"), "{message}");
    assert_eq!(std::fs::read_to_string(plane.path("chosen.log")).unwrap(), message);
}

#[tokio::test]
async fn flags_are_read_as_go_reads_them_and_idle_ones_earn_a_warning() {
    let plane = Plane::new();
    let flags = "--allow-privileged  --advertise-address 127.0.0.1 -v 4 --profiling --min_request_timeout=9 \
        --service-cluster-ip-range=10.1.0.0/24 --service-cluster-ip-range 10.2.0.0/24 \
        --enable-admission-plugins=AlwaysPullImages --enable-admission-plugins=AlwaysAdmit, \
        --feature-gates=WatchList=false,AllAlpha=false --feature-gates=kube:WatchList=True,APIServerTracing=false \
        --runtime-config=api/alpha=false,autoscaling/v2,v1=true --service-account-lookup --insecure-port=0";
    let _pair = plane.start(&Vec::from_iter(flags.split(' '))).await;
    let admin = plane.admin();
    let service = api(&admin, "services", "default").await.get("kubernetes").await.unwrap();
    assert_eq!(service["spec"]["clusterIP"], "10.2.0.1");
    let pod = serde_json::json!({"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a:1"}]}});
    let pod = api(&admin, "pods", "default").await.create(&pod).await.unwrap();
    assert_eq!(pod["spec"]["containers"][0]["imagePullPolicy"], "Always");
    let (log, idle) = (plane.log(), ["--v", "--profiling", "--min-request-timeout", "APIServerTracing"]);
    assert!(
        log.lines().count() == 4 && idle.iter().all(|name| log.contains(&format!("{name} has no effect"))),
        "{log}"
    );
}

#[tokio::test]
async fn bootstrap_tokens_serve_only_with_their_flag() {
    for flags in [&[][..], &["--enable-bootstrap-token-auth"]] {
        let plane = Plane::new();
        let _pair = plane.start(flags).await;
        let secret = serde_json::json!({
            "metadata": {"name": "bootstrap-token-abc123"}, "type": "bootstrap.kubernetes.io/token",
            "stringData": {"token-id": "abc123", "token-secret": "0123456789abcdef", "usage-bootstrap-authentication": "true"},
        });
        api(&plane.admin(), "secrets", "kube-system").await.create(&secret).await.unwrap();
        match who_is(&plane.bearer("abc123.0123456789abcdef")).await {
            Ok(user) => assert!(!flags.is_empty() && user["username"] == "system:bootstrap:abc123", "{user}"),
            Err(error) => assert!(flags.is_empty() && error.is_unauthorized(), "{error}"),
        }
    }
}

/// Its client's certificate is its own authority, its keys are RSA, and one file serves both service account flags.
#[tokio::test]
async fn fabric8s_way_of_starting_works() {
    let plane = Plane::new();
    let (certificate, key) = (include_str!("keys/rsa.crt"), include_str!("keys/rsa.key"));
    plane.write("client.crt", certificate);
    plane.write("rsa.key", key);
    let (url, host, port) = (format!("http://{}", plane.etcd_address), plane.address.ip(), plane.address.port());
    let etcd = format!("-data-dir data -wal-dir wal --listen-client-urls {url} --initial-cluster default={url}");
    let server = format!(
        "--cert-dir . --bind-address {host} --secure-port {port} --etcd-servers {url} --authorization-mode RBAC \
         --service-account-issuer https://localhost --service-account-signing-key-file rsa.key \
         --service-account-signing-key-file rsa.key --service-account-key-file rsa.key \
         --service-account-issuer https://localhost --client-ca-file client.crt --allow-privileged"
    );
    // It does not wait for etcd.
    let _server = crate::support::Process(plane.command("kube-apiserver").args(server.split(' ')).spawn().unwrap());
    let _etcd = listening(plane.command("etcd").args(etcd.split(' ')), plane.address).await;
    let user =
        who_is(&plane.client(|config| config.certificate = Some((inline(certificate), inline(key))))).await.unwrap();
    assert_eq!(user["username"], "ada");
    assert_eq!(user["groups"], serde_json::json!(["testers", "system:masters", "system:authenticated"]));
}
