use super::*;

#[tokio::test]
async fn each_kind_shows_its_state() {
    let sidecar = "spec: {initContainers: [{name: side, image: a, restartPolicy: Always}, {name: init, image: a}]}";
    let cases = [
        (
            "pods",
            sidecar,
            "initContainerStatuses: [{name: side, started: true, ready: true, restartCount: 2}, {name: init}]",
            "{Ready: 1/2, Status: 'Init:1/2', Restarts: '2'}",
        ),
        (
            "pods",
            "{}",
            "containerStatuses: [{name: app, state: {waiting: {reason: CrashLoopBackOff}}}]",
            "{Ready: 0/1, Status: CrashLoopBackOff}",
        ),
        ("replicationcontrollers", "{}", "replicas: 2", "{Desired: 1, Current: 2, Selector: app=a}"),
        ("statefulsets", "{}", "{replicas: 1, readyReplicas: 1}", "{Ready: 1/1, Images: 'app:1'}"),
        ("daemonsets", "{}", "numberReady: 3", "{Ready: 3, Node Selector: <none>}"),
        ("jobs", "spec: {parallelism: 3}", "succeeded: 1", "{Status: Running, Completions: 1/1 of 3, Duration: ''}"),
        ("cronjobs", "{}", "active: [{name: a}]", "{Suspend: 'False', Active: 1, Last Schedule: <none>}"),
        (
            "horizontalpodautoscalers",
            "{}",
            "currentMetrics: [{type: Resource, resource: {name: cpu, current: {averageUtilization: 5}}}]",
            "{Reference: Deployment/a, Targets: 'cpu: 5%/80%', MinPods: '1', MaxPods: 3}",
        ),
        (
            "poddisruptionbudgets",
            "spec: {minAvailable: 2}",
            "disruptionsAllowed: 1",
            "{Min Available: '2', Max Unavailable: N/A, Allowed Disruptions: 1}",
        ),
    ];
    let api = start().await;
    for (index, (plural, given, status, expected)) in cases.into_iter().enumerate() {
        let (path, _) = create(&api, plural, &format!("c{index}"), given).await;
        report(&api, &path, status).await;
        let table = api.get(&path).view("Table").await.ok();
        let names =
            table["columnDefinitions"].as_array().unwrap().iter().map(|column| column["name"].as_str().unwrap());
        assert_has(&names.zip(table["rows"][0]["cells"].as_array().unwrap().clone()).collect(), parse(expected));
    }
}
