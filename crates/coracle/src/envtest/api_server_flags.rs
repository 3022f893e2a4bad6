//! What the `kube-apiserver` stand-in does with each flag of the real one.

use super::Program;

pub const PROGRAM: Program = Program {
    name: "kube-apiserver",
    version: "Kubernetes v1.34.3",
    about: "Coracle, standing in for kube-apiserver 1.34. No controllers run unless CORACLE_CONTROLLERS names them.",
    example: "--etcd-servers=http://127.0.0.1:2379 --cert-dir=certs --authorization-mode=RBAC --token-auth-file=users.csv",
    telltale: "etcd-servers",
    flags: &[
        ("advertise-address", "IP", "Only a loopback address, or the one that it listens on"),
        ("allow-privileged", "", "Containers may always be privileged, so it cannot be false"),
        (
            "anonymous-auth",
            "",
            "Whether callers may come without credentials [default: true, but never with AlwaysAllow]",
        ),
        ("api-audiences", "NAMES", "The audiences that a token must have one of [default: the issuers]"),
        ("audit-log-maxage", "DAYS", "How many days old audit logs are kept [default: for ever]"),
        ("audit-log-maxbackup", "COUNT", "How many old audit logs are kept. 0 is all [default: 10]"),
        ("audit-log-maxsize", "MIB", "The size at which the audit log is set aside [default: 100]"),
        ("audit-log-path", "PATH", "The file that records requests, or - for standard output"),
        ("audit-policy-file", "PATH", "What is recorded [default: the metadata of all but health checks and scrapes]"),
        ("authorization-mode", "MODES", "Any of Node, RBAC, AlwaysAllow and AlwaysDeny [default: AlwaysAllow]"),
        ("bind-address", "IP", "The address to listen on [default: 127.0.0.1]"),
        ("cert-dir", "DIR", "Holds apiserver.crt and apiserver.key, which are made if both are absent"),
        ("client-ca-file", "PATH", "The authorities that sign client certificates"),
        ("disable-admission-plugins", "NAMES", "Admission plugins to turn off"),
        ("enable-admission-plugins", "NAMES", "Admission plugins to turn on besides the default ones"),
        ("enable-bootstrap-token-auth", "", "Whether bootstrap tokens authenticate [default: false]"),
        ("enable-garbage-collector", "", "Whether propagation policies add finalizers [default: true]"),
        ("etcd-prefix", "PATH", "API servers with different prefixes keep their objects apart [default: /registry]"),
        ("etcd-servers", "URL", "Where the etcd stand-in is, which knows the data folder"),
        ("event-ttl", "DURATION", "How long an Event is kept after its last change [default: 1h]"),
        ("feature-gates", "NAME=BOOL,…", "Only what Kubernetes 1.34 has by default, or what makes no difference here"),
        ("max-mutating-requests-inflight", "COUNT", "Writes that are served at once, or 0 for any [default: 5000]"),
        ("max-requests-inflight", "COUNT", "Reads that are served at once, or 0 for any [default: 2000]"),
        ("logging-format", "FORMAT", "text or json [default: text]"),
        ("runtime-config", "API=BOOL,…", "Only stable versions on, and others off"),
        ("secure-port", "PORT", "The port to listen on [default: 6443]"),
        (
            "service-account-issuer",
            "URL",
            "The issuer of tokens. If repeated, tokens of the later ones are accepted too",
        ),
        ("service-account-key-file", "PATH", "Keys or certificates whose tokens are accepted. May be repeated"),
        ("service-account-signing-key-file", "PATH", "The RSA or ECDSA key that signs tokens [default: a new one]"),
        ("service-cluster-ip-range", "CIDRS", "The addresses that Services are given [default: 10.0.0.0/24]"),
        ("service-node-port-range", "FIRST-LAST", "The node ports that Services are given [default: 30000-32767]"),
        ("tls-cert-file", "PATH", "The serving certificate, in place of the one in the certificate folder"),
        ("tls-private-key-file", "PATH", "The key of that certificate"),
        ("token-auth-file", "PATH", "Static bearer tokens, one on each line: token,user,uid,\"group,group\""),
    ],
    fixed: &[
        ("audit-log-format", "json"),
        ("audit-log-version", "audit.k8s.io/v1"),
        ("default-not-ready-toleration-seconds", "300"),
        ("default-unreachable-toleration-seconds", "300"),
        ("disable-http2-serving", "false"),
        ("emulated-version", "1.34"),
        ("enable-aggregator-routing", "false"),
        ("enable-logs-handler", "false"),
        ("endpoint-reconciler-type", "lease"),
        ("goaway-chance", "0"),
        ("insecure-port", "0"),
        ("kubernetes-service-node-port", "0"),
        ("permit-port-sharing", "false"),
        ("service-account-extend-token-expiration", "true"),
        ("service-account-lookup", "true"),
        ("storage-backend", "etcd3"),
        ("tls-min-version", "VersionTLS12"),
    ],
    idle: "allow-metric-labels default-watch-cache-size delete-collection-workers disabled-metrics \
           etcd-count-metric-poll-period etcd-db-metric-poll-interval etcd-healthcheck-timeout \
           etcd-readycheck-timeout http2-max-streams-per-connection kubelet-preferred-address-types kubelet-timeout \
           lease-reuse-duration-seconds livez-grace-period log-flush-frequency \
           min-request-timeout request-timeout \
           show-hidden-metrics-for-version shutdown-delay-duration shutdown-watch-termination-grace-period \
           storage-initialization-timeout storage-media-type v vmodule watch-cache-sizes etcd-compaction-interval",
    idle_switches: "contention-profiling enable-priority-and-fairness permit-address-sharing profiling \
                    shutdown-send-retry-after watch-cache",
    routine: "",
    serve: super::api_server::serve,
};
