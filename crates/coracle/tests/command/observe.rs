//! Logs, the audit log and metrics, as `coracle up` gives them.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

#[tokio::test]
async fn up_audits_requests_and_publishes_the_metrics_of_its_controllers() {
    let folder = folder();
    let path = folder.path().join("logs/audit.log");
    let mut server = Server::start(folder.path(), &["--audit-log-path", path.to_str().unwrap()]);
    let scrape = async || {
        let response = server.client.send(hyper::Request::get("/metrics").body(Vec::new()).unwrap()).await.unwrap();
        String::from_utf8(response.into_body().read(usize::MAX).await.unwrap().unwrap().into()).unwrap()
    };
    eventually("the controllers have metrics", async || scrape().await.contains("\nworkqueue_depth{")).await;
    let page = scrape().await;
    for line in ["apiserver_storage_size_bytes{", "apiserver_audit_error_total{plugin=\"log\"} 0", "coracle_authority_"]
    {
        assert!(page.contains(&format!("\n{line}")), "{line}");
    }
    assert_eq!(status_of(&server.client, "/api/v1/namespaces/default/secrets/absent").await, 404);
    assert!(server.process.end_with(Signal::TERM).success());
    let log = std::fs::read_to_string(path).unwrap();
    let mut events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let event = events.find(|event| event["objectRef"]["name"] == "absent").unwrap();
    assert_eq!([&event["user"]["username"], &event["sourceIPs"][0]], ["admin", "127.0.0.1"]);
}

#[test]
fn audit_flags_that_cannot_work_are_refused_in_either_log_format() {
    let folder = folder();
    let complaint = refusal(&mut up(folder.path(), &["--audit-log-maxage", "1"]));
    assert!(complaint.contains("give --audit-log-path"), "{complaint}");
    let flags = ["--log-format", "json", "--audit-log-path", "-", "--audit-policy-file", "/absent\n"];
    let line: Value = serde_json::from_str(&refusal(&mut up(folder.path(), &flags))).unwrap();
    assert_eq!(line["level"], "error");
    assert!(line["msg"].as_str().unwrap().starts_with("cannot read \"/absent\\n\""), "{line}");
}
