//! What the server adds to a workload, and what it drops.

use super::*;

#[tokio::test]
async fn each_kind_is_completed() {
    let cases = [
        (
            "pods",
            "spec: {terminationGracePeriodSeconds: -5, hostnameOverride: a, volumes: [{name: v, image: {reference: a}}]}",
            "{spec: {terminationGracePeriodSeconds: 1, hostnameOverride: null, volumes: null}, status: {qosClass: BestEffort}}",
        ),
        (
            "pods",
            "spec: {containers: [{name: a, image: a, resources: {limits: {cpu: 1, memory: 1Gi}}}]}",
            "{spec: {containers: [{resources: {requests: {cpu: '1', memory: 1Gi}}}]}, status: {qosClass: Guaranteed}}",
        ),
        (
            "pods",
            "spec: {resources: {limits: {cpu: 4, memory: 1Gi}}, containers: [{name: a, image: a, resources: {requests: {cpu: 1}}}],
               initContainers: [{name: b, image: a, restartPolicy: Always, resources: {requests: {cpu: 500m}}},
                                {name: c, image: a, resources: {requests: {cpu: 2}}}]}",
            "{spec: {resources: {requests: {cpu: 2500m, memory: 1Gi}}}, status: {qosClass: Burstable}}",
        ),
        (
            "pods",
            "{metadata: {labels: {a: b}}, spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: z,
               whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [a, c]}]}}",
            "spec: {topologySpreadConstraints: [{labelSelector: {matchExpressions: [{key: a, operator: In, values: [b]}]}}]}",
        ),
        (
            "pods",
            "metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: localhost/p}}",
            "spec: {containers: [{securityContext: {appArmorProfile: {type: Localhost, localhostProfile: p}}}]}",
        ),
        ("pods", "status: {phase: Running, qosClass: Burstable}", "status: {phase: Pending, qosClass: Burstable}"),
        ("daemonsets", "spec: {updateStrategy: {type: OnDelete, rollingUpdate: {}}}", "spec: {updateStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}}"),
        ("replicationcontrollers", "{}", "{metadata: {labels: {app: a}}, spec: {replicas: 1, selector: {app: a}}}"),
        (
            "statefulsets",
            "spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}]}",
            "spec: {volumeClaimTemplates: [{kind: PersistentVolumeClaim, spec: {volumeMode: Filesystem}, status: {phase: Pending}}]}",
        ),
        ("jobs", "{metadata: {name: j}, spec: {template: {metadata: {labels: {a: b}}}}}", "metadata: {labels: {a: b, job-name: j}}"),
        ("jobs", "{metadata: {labels: {a: b}}, spec: {template: {metadata: {labels: {a: b}}}}}", "metadata: {labels: {job-name: null}}"),
        (
            "horizontalpodautoscalers",
            "spec: {behavior: {scaleUp: {tolerance: 1}}}",
            "spec: {behavior: {scaleUp: {tolerance: null, selectPolicy: Max}, scaleDown: {policies: [{type: Percent, value: 100}]}}}",
        ),
    ];
    let api = start().await;
    for (index, (plural, given, expected)) in cases.into_iter().enumerate() {
        assert_has(&create(&api, plural, &format!("c{index}"), given).await.1, parse(expected));
    }
}

#[tokio::test]
async fn only_a_well_formed_image_that_can_change_is_always_pulled() {
    let (api, digest) = (start().await, format!("@sha256:{}", "a".repeat(64)));
    let moving =
        ["a", "a:latest", "Host:5000/a__b", &format!("a:latest{digest}")].map(|image| (image.to_owned(), "Always"));
    let fixed = ["a:1", "A", "a..b", &format!("a{digest}")].map(|image| (image.to_owned(), "IfNotPresent"));
    for (image, policy) in moving.into_iter().chain(fixed) {
        let (pods, pod) = sample("pods", "a", json!({"spec": {"containers": [{"name": "a", "image": image}]}}));
        assert_eq!(
            api.post(pods, pod).dry_run().await.expect(201)["spec"]["containers"][0]["imagePullPolicy"],
            policy,
            "{image}"
        );
    }
}

#[tokio::test]
async fn a_daemon_set_counts_its_templates() {
    let api = start().await;
    let (path, _) = create(&api, "daemonsets", "a", "{}").await;
    for (patch, count) in [
        ("{metadata: {annotations: null}, spec: {minReadySeconds: 1}}", "1"),
        ("spec: {template: {spec: {hostPID: true}}}", "2"),
    ] {
        let set = api.patch(&path, parse(patch)).await.ok();
        assert_eq!(set["metadata"]["annotations"]["deprecated.daemonset.template.generation"], count);
    }
}

#[tokio::test]
async fn a_pods_addresses_follow_each_other() {
    let api = start().await;
    let (path, _) = create(&api, "pods", "a", "{}").await;
    assert_eq!(report(&api, &path, "podIPs: [{ip: 192.0.2.1}]").await["status"]["podIP"], "192.0.2.1");
    assert_eq!(report(&api, &path, "podIP: 192.0.2.2").await["status"]["podIPs"], json!([{"ip": "192.0.2.2"}]));
}

#[tokio::test]
async fn an_autoscaler_loses_nothing_in_its_first_version() {
    let api = start().await;
    let metric =
        "spec: {metrics: [{type: Pods, pods: {metric: {name: load}, target: {type: AverageValue, averageValue: 2}}}]}";
    let (path, created) = create(&api, "horizontalpodautoscalers", "a", metric).await;
    let first = api.get(path.replace("v2", "v1")).await.ok();
    assert_eq!(
        first["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/metrics"],
        r#"[{"type":"Pods","pods":{"metricName":"load","targetAverageValue":"2"}}]"#
    );
    api.put(path.replace("v2", "v1"), first).await.ok();
    assert_eq!(api.get(&path).await.ok(), created);
}
