//! Random histories of Pods and of meddling, against what every plan must achieve.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use fastrand::Rng;
use serde_json::json;

use super::{
    objects::{ContainerPort, Owner, Pod, Service, Slice},
    plan::{CAPACITY, Write, plan},
    wanted::wanted,
};

struct World {
    random: Rng,
    service: Service,
    pods: BTreeMap<u8, Arc<Pod>>,
    slices: Vec<Arc<Slice>>,
    names: std::ops::RangeFrom<u32>,
}

impl World {
    fn new(seed: u64) -> Self {
        let ports = json!([{"name": "http", "protocol": "TCP", "targetPort": "web"}]);
        let spec = json!({"selector": {"app": "web"}, "ipFamilies": ["IPv4", "IPv6"], "ports": ports});
        let service = serde_json::from_value(json!({"metadata": {"name": "web", "uid": "1"}, "spec": spec})).unwrap();
        Self { random: Rng::with_seed(seed), service, pods: BTreeMap::new(), slices: Vec::new(), names: 0.. }
    }

    fn change_pod(&mut self) {
        let (number, random) = (self.random.u8(..), &mut self.random);
        if random.u8(..5) == 0 {
            self.pods.remove(&number);
            return;
        }
        let container_port = if random.u8(..20) == 0 { 81 } else { 80 };
        let port = ContainerPort { name: "web".into(), protocol: "TCP".into(), container_port };
        let addresses = [IpAddr::from([10, 0, 0, number]), IpAddr::from([0xfd00, 0, 0, 0, 0, 0, 0, u16::from(number)])];
        let pod = Pod {
            name: format!("pod-{number}").into(),
            node: Some("node".into()),
            named_ports: (random.u8(..20) > 0).then_some(port).into_iter().collect(),
            addresses: addresses[..random.usize(1..=2)].into(),
            is_ready: random.bool(),
            ..Pod::default()
        };
        self.pods.insert(number, pod.into());
    }

    fn meddle(&mut self) {
        let [index, other] = [(); 2].map(|()| self.random.usize(..self.slices.len()));
        let (other, name) = (self.slices[other].clone(), self.name());
        let slice = Arc::make_mut(&mut self.slices[index]);
        match self.random.u8(..8) {
            0 => slice.endpoints.clear(),
            1 => slice.endpoints.extend(other.endpoints.iter().cloned()),
            2 => slice.ports.clear(),
            3 => slice.metadata.owner_references.clear(),
            4 => drop(slice.metadata.labels.insert("extra".into(), "label".into())),
            5 => slice.address_type = "FQDN".into(),
            6 => {
                let mut copy = slice.clone();
                copy.metadata.name = name;
                self.slices.push(copy.into());
            }
            _ => self.pods.clear(),
        }
    }

    fn name(&mut self) -> Arc<str> {
        format!("web-{}", self.names.next().unwrap()).into()
    }

    /// Carries out one plan, and counts its writes.
    fn reconcile(&mut self) -> usize {
        let wanted = wanted(&self.service, &Vec::from_iter(self.pods.values().cloned()), |_| Some(None));
        let existing = self.slices.clone();
        let writes = plan(&self.service, &wanted, &existing);
        for write in &writes {
            if let Write::Update(old, _) | Write::Delete(old) = write {
                let index = self.slices.iter().position(|slice| slice.metadata.name == old.metadata.name);
                self.slices.remove(index.expect("a slice is deleted once at most"));
            }
            let (mut slice, contents) = match write {
                Write::Delete(_) => continue,
                Write::Update(old, contents) => (Slice::clone(old), contents),
                Write::Create(contents) => {
                    let mut slice = Slice { address_type: contents.shape.family.clone(), ..Slice::default() };
                    slice.metadata.name = self.name();
                    slice.metadata.owner_references.push(Owner { uid: self.service.metadata.uid.clone() });
                    (slice, contents)
                }
            };
            assert_eq!(slice.address_type, contents.shape.family, "a slice's family cannot change");
            slice.metadata.labels = wanted.labels.clone();
            (slice.ports, slice.endpoints) = (contents.shape.ports.clone(), contents.endpoints.clone());
            self.slices.push(slice.into());
        }
        writes.len()
    }

    fn check(&self, seed: u64) {
        let (mut listed, mut expected) = (Vec::new(), Vec::new());
        for slice in &self.slices {
            let siblings = self.slices.iter().filter(|other| other.address_type == slice.address_type).count();
            let is_placeholder = siblings == 1 && slice.ports.is_empty();
            assert!(
                slice.endpoints.len() <= CAPACITY && (is_placeholder || !slice.endpoints.is_empty()),
                "seed {seed}"
            );
            assert!(slice.metadata.owner_references.len() == 1, "seed {seed}");
            assert!(!slice.metadata.labels.contains_key("extra"), "seed {seed}");
            for endpoint in &slice.endpoints {
                let (address, port) = (endpoint.addresses[0].parse::<IpAddr>().unwrap(), slice.ports.first());
                assert_eq!(address.is_ipv4(), &*slice.address_type == "IPv4", "seed {seed}");
                listed.push((address, port.and_then(|port| port.port), endpoint.conditions.ready));
            }
        }
        for pod in self.pods.values() {
            let port = pod.named_ports.first().map(|port| port.container_port);
            expected.extend(pod.addresses.iter().map(|address| (*address, port, Some(pod.is_ready))));
        }
        listed.sort();
        expected.sort();
        assert_eq!(listed, expected, "seed {seed}");
        let mut families = Vec::from_iter(self.slices.iter().map(|slice| &*slice.address_type));
        families.sort();
        families.dedup();
        assert_eq!(families, ["IPv4", "IPv6"], "seed {seed}");
    }
}

#[test]
fn one_plan_lists_each_pod_once_and_one_pod_costs_few_writes() {
    for seed in 0..30 {
        let mut world = World::new(seed);
        world.reconcile();
        for _ in 0..30 {
            let step = world.random.u8(..4);
            match step {
                0 => (0..world.random.u16(..500)).for_each(|_| world.change_pod()),
                1 => world.meddle(),
                _ => world.change_pod(),
            }
            let writes = world.reconcile();
            // In each family, the Pod leaves one slice and joins another.
            assert!(step < 2 || writes <= 4, "seed {seed}: {writes} writes");
            world.check(seed);
            assert_eq!(world.reconcile(), 0, "seed {seed}");
        }
    }
}
