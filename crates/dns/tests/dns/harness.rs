use std::{io, net::SocketAddr, sync::Once, time::Duration};

use coracle_client::{Api, ResourceType};
use coracle_cluster::{ServiceRanges, testing::TestCluster};
use coracle_dns::{Options, Server, Status};
use coracle_runtime::Informers;
use hickory_proto::{
    op::{Edns, Message, MessageType, OpCode, Query, ResponseCode},
    rr::{Name, Record, RecordType},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
    sync::oneshot,
    task::JoinHandle,
};

/// The Service that every cluster has.
pub const API: &str = "kubernetes.default.svc.cluster.local.";

pub struct Dns {
    pub address: SocketAddr,
    pub status: Status,
    pub task: JoinHandle<Result<(), coracle_dns::Error>>,
    stop: Option<oneshot::Sender<()>>,
}

/// A dual-stack cluster without controllers, with these objects.
pub async fn cluster(objects: &[String]) -> TestCluster {
    static LOGGING: Once = Once::new();
    LOGGING.call_once(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::fmt().with_writer(|| Log).finish()).unwrap()
    });
    let mut options = coracle_cluster::Options::default();
    options.controllers = "".parse().unwrap();
    options.service_ranges = ServiceRanges::default().with_cluster_ips("10.96.0.0/16,fd00:96::/112").unwrap();
    let cluster = TestCluster::with(options).await.unwrap();
    for object in objects {
        cluster.load(object).await.unwrap();
    }
    cluster
}

pub fn forwarding_to(upstreams: &[SocketAddr]) -> Options {
    let mut options = Options::default();
    (options.listen, options.upstreams) = (([127, 0, 0, 1], 0).into(), upstreams.into());
    options
}

pub fn no_upstream() -> Options {
    forwarding_to(&[])
}

pub async fn serve(objects: &[String], options: Options) -> (TestCluster, Dns) {
    let cluster = cluster(objects).await;
    let dns = Dns::start(cluster.client(), options);
    soon(dns.status.ready()).await;
    (cluster, dns)
}

impl Dns {
    pub fn start(client: &coracle_client::Client, options: Options) -> Self {
        let (server, (stop, stopped)) = (Server::bind(options).unwrap(), oneshot::channel());
        let (address, status) = (server.address(), server.status());
        let task = tokio::spawn(server.run(Informers::new(client.clone()), async { _ = stopped.await }));
        Self { address, status, task, stop: Some(stop) }
    }

    pub fn stop(&mut self) {
        self.stop = None;
    }

    pub async fn ask(&self, name: &str, kind: RecordType) -> Message {
        self.send(&query(name, kind)).await
    }

    pub async fn send(&self, query: &Message) -> Message {
        let reply = self.udp().await.exchange(&query.to_vec().unwrap()).await;
        assert!(reply.len() <= query.max_payload().into(), "{} bytes are too many", reply.len());
        let reply = decode(&reply);
        assert_eq!((reply.id, &reply.queries), (query.id, &query.queries));
        reply
    }

    /// The data of a successful reply's answers, sorted.
    pub async fn data(&self, name: &str, kind: RecordType) -> Vec<String> {
        let reply = self.ask(name, kind).await;
        assert_eq!((reply.response_code, reply.truncation), (ResponseCode::NoError, false), "{name} {kind}");
        data(&reply.answers)
    }

    pub async fn code(&self, name: &str, kind: RecordType) -> ResponseCode {
        self.ask(name, kind).await.response_code
    }

    pub async fn comes_to(&self, name: &str, kind: RecordType, wanted: &[&str]) {
        until(async || data(&self.ask(name, kind).await.answers) == wanted).await;
    }

    pub async fn udp(&self) -> Udp {
        let socket = UdpSocket::bind((self.address.ip(), 0)).await.unwrap();
        socket.connect(self.address).await.unwrap();
        Udp(socket)
    }

    pub async fn tcp(&self) -> Tcp {
        let stream = TcpStream::connect(self.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Tcp(stream)
    }

    pub fn metric(&self, name: &str) -> u64 {
        let mut text = String::new();
        self.status.write_metrics(&mut text);
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("coracle_dns_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in {text}")).parse().unwrap()
    }
}

pub struct Udp(UdpSocket);

impl Udp {
    pub async fn send(&self, packet: &[u8]) {
        self.0.send(packet).await.unwrap();
    }

    pub async fn receive(&self) -> Vec<u8> {
        let mut packet = Vec::with_capacity(1 << 16);
        soon(self.0.recv_buf(&mut packet)).await.unwrap();
        packet
    }

    pub async fn exchange(&self, packet: &[u8]) -> Vec<u8> {
        self.send(packet).await;
        self.receive().await
    }
}

pub struct Tcp(pub TcpStream);

impl Tcp {
    pub async fn send(&mut self, queries: &[Message]) {
        let bytes = Vec::from_iter(queries.iter().flat_map(|query| framed(&query.to_vec().unwrap())));
        soon(self.0.write_all(&bytes)).await.unwrap();
    }

    /// `None` once the other end has closed.
    pub async fn receive(&mut self) -> Option<Message> {
        let mut packet = vec![0; soon(self.0.read_u16()).await.ok()?.into()];
        soon(self.0.read_exact(&mut packet)).await.unwrap();
        Some(decode(&packet))
    }

    pub async fn ask(&mut self, name: &str, kind: RecordType) -> Message {
        self.send(&[query(name, kind)]).await;
        self.receive().await.unwrap()
    }
}

pub fn framed(packet: &[u8]) -> Vec<u8> {
    [&u16::try_from(packet.len()).unwrap().to_be_bytes(), packet].concat()
}

pub fn name(text: &str) -> Name {
    Name::from_ascii(text).unwrap()
}

pub fn query(text: &str, kind: RecordType) -> Message {
    let mut query = Message::new(fastrand::u16(..), MessageType::Query, OpCode::Query);
    query.metadata.recursion_desired = true;
    query.add_query(Query::query(name(text), kind));
    query
}

pub fn with_edns(mut query: Message, size: u16) -> Message {
    query.edns.insert(Edns::new()).set_max_payload(size);
    query
}

pub fn decode(packet: &[u8]) -> Message {
    Message::from_vec(packet).unwrap_or_else(|cause| panic!("{cause} in {packet:02x?}"))
}

pub fn data(records: &[Record]) -> Vec<String> {
    let mut data = Vec::from_iter(records.iter().map(|record| record.data.to_string()));
    data.sort();
    data
}

pub fn lines(records: &[Record]) -> Vec<String> {
    records.iter().map(Record::to_string).collect()
}

/// The full name of something in the namespace `default`.
pub fn svc(labels: &str) -> String {
    format!("{labels}.default.svc.cluster.local.")
}

pub fn service(name: &str, spec: &str) -> String {
    format!("{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{{spec}}}}}")
}

pub fn plain(name: &str, address: &str) -> String {
    service(name, &format!("clusterIP: {address}, ports: [{{port: 80}}]"))
}

pub fn alias(name: &str, target: &str) -> String {
    service(name, &format!("type: ExternalName, externalName: '{target}'"))
}

pub fn slice(name: &str, service: &str, fields: &str) -> String {
    let metadata = format!("{{name: {name}, labels: {{kubernetes.io/service-name: {service}}}}}");
    format!("{{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {metadata}, {fields}}}")
}

/// A headless Service with this many endpoints and the port `http`.
pub fn headless(name: &str, count: u8) -> [String; 2] {
    let endpoints = Vec::from_iter((1..=count).map(|last| format!("{{addresses: [10.1.0.{last}]}}"))).join(",");
    let fields = format!("addressType: IPv4, ports: [{{name: http, port: 80}}], endpoints: [{endpoints}]");
    [service(name, "clusterIP: None"), slice(name, name, &fields)]
}

/// The objects of a kind in the namespace `default`.
pub fn api(cluster: &TestCluster, kind: &str) -> Api<Value> {
    let version = if kind == "EndpointSlice" { "discovery.k8s.io/v1" } else { "v1" };
    let resource = ResourceType::namespaced(version, kind, &format!("{}s", kind.to_lowercase()));
    cluster.client().dynamic(&resource).within("default").reading()
}

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), future).await.expect("it did not happen in time")
}

pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    soon(polling).await;
}

/// All tests share the log, so each looks for words of its own.
pub async fn logged(words: &str) {
    until(async || String::from_utf8_lossy(&LOG.lock()).contains(words)).await;
}

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Log;

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::Write::write(&mut *LOG.lock(), bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
