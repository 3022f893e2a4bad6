//! Gives a Service its cluster IPs and node ports.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
};

use coracle_store::{Key, Transaction};
use serde_json::Value;

use super::{Spec, carry_over, families};
use crate::{
    Server,
    error::{ApiError, Result},
    kinds::network::pool::{Claim, Pool, family},
    object::{Json, Object},
    validation::{Problems, addresses::parse_ip},
};

/// As [`Rules::claim`](crate::kinds::Rules::claim).
pub(crate) fn claim(
    server: &Server,
    service: Option<&mut Value>,
    old: Option<&Value>,
    dry_run: bool,
    transaction: Transaction,
) -> Result<Transaction> {
    let old = old.unwrap_or(&Value::Null);
    let old_spec = &old["spec"];
    let Some(service) = service else {
        return Ok(Pool::new(server, old, dry_run).settle(claims(old_spec).into_iter(), transaction));
    };
    if service["spec"] == *old_spec {
        return Ok(transaction);
    }
    let mut allocation =
        Allocation { pool: Pool::new(server, service, dry_run), name: service.name().into(), old: old_spec };
    let spec = service.child("spec");
    carry_over::keep_allocated(spec, old_spec);
    let configured: Vec<_> =
        server.options.service_ranges.cluster_ips.iter().map(|range| family(range.addr())).collect();
    families::choose(spec, old_spec, &configured).map_err(|problems| allocation.refusal(&problems))?;
    allocation.cluster_ips(spec)?;
    allocation.node_ports(spec)?;
    allocation.health_check_port(spec)?;
    if !old.is_null() {
        carry_over::drop_outdated(spec, old_spec);
    }
    Ok(allocation.pool.settle(claims(old_spec).difference(&claims(spec)).copied(), transaction))
}

/// What is stored beside a Service, for the addresses and ports that it has.
pub(crate) fn holdings(service: &Value) -> Vec<(Key, Value)> {
    claims(&service["spec"]).into_iter().flat_map(|claim| claim.records(service)).collect()
}

fn claims(spec: &Value) -> HashSet<Claim> {
    let addresses = spec["clusterIPs"].items().iter().filter_map(|address| parse_ip(address.text()));
    let ports = carry_over::node_ports(spec).into_iter().filter(|_| spec.may_have_node_ports());
    addresses.map(Claim::Address).chain(ports.chain(spec["healthCheckNodePort"].as_i64()).map(Claim::Port)).collect()
}

struct Allocation<'a> {
    pool: Pool<'a>,
    name: String,
    /// The spec that is stored, or null.
    old: &'a Value,
}

impl Allocation<'_> {
    fn cluster_ips(&mut self, spec: &mut Value) -> Result<()> {
        if spec.is("ExternalName") || spec.is_headless() || self.old.is_headless() {
            return Ok(());
        }
        let mut addresses = spec["clusterIPs"].items().to_vec();
        // What the Service already has cannot change, which validation sees to.
        for (index, family) in spec["ipFamilies"].items().iter().enumerate().skip(self.old["clusterIPs"].items().len())
        {
            if let Some(wanted) = addresses.get(index).and_then(|address| parse_ip(address.text())) {
                self.pool.take_address(wanted).map_err(|cause| {
                    let detail = format_args!("failed to allocate IP {wanted}: {cause}");
                    self.invalid("spec.clusterIPs", &spec["clusterIPs"], detail)
                })?;
            } else {
                let address =
                    self.pool.take_any_address(family.text()).map_err(|cause| exhausted("serviceIP", cause))?;
                addresses.push(address.to_string().into());
            }
        }
        spec.set("clusterIP", addresses.first().cloned());
        spec.set("clusterIPs", addresses);
        Ok(())
    }

    fn node_ports(&mut self, spec: &mut Value) -> Result<()> {
        if !spec.may_have_node_ports() {
            return Ok(());
        }
        let (is_new, is_automatic) = (self.old.is_null(), spec.gets_node_ports());
        let mut held = if self.old.may_have_node_ports() { carry_over::node_ports(self.old) } else { HashSet::new() };
        // In a new Service, ports that differ only in protocol share a node port: the first that one of them names.
        let ports = spec["ports"].items().iter().rev().filter(|_| is_new);
        let named: HashMap<_, _> =
            ports.filter_map(|port| Some((port["port"].int(), port["nodePort"].as_i64()?))).collect();
        let mut shared = HashMap::new();
        for (index, port) in spec.items_mut("ports").iter_mut().enumerate() {
            let (number, given) = (port["port"].int(), port["nodePort"].as_i64());
            if given.is_none() && !is_automatic {
                continue;
            }
            let sibling = shared.get(&number).copied();
            let node_port = match given.or(sibling).or(named.get(&number).copied()) {
                Some(wanted) if Some(wanted) == sibling || !is_new && !held.insert(wanted) => wanted,
                Some(wanted) => {
                    let field = format_args!("spec.ports[{index}].nodePort");
                    self.pool.take_port(wanted).map_err(|cause| self.invalid(field, &wanted.into(), cause))?;
                    wanted
                }
                None => self.pool.take_any_port().map_err(|cause| exhausted("nodePort", cause))?,
            };
            if is_new {
                shared.entry(number).or_insert(node_port);
            }
            port.set("nodePort", node_port);
        }
        Ok(())
    }

    fn health_check_port(&mut self, spec: &mut Value) -> Result<()> {
        if !spec.has_health_check() || self.old.has_health_check() {
            return Ok(());
        }
        match spec["healthCheckNodePort"].as_i64() {
            Some(wanted) => self.pool.take_port(wanted).map_err(|cause| {
                ApiError::internal(format_args!("failed to allocate requested HealthCheck NodePort {wanted}: {cause}"))
            }),
            None => (self.pool.take_any_port().map(|port| spec.set("healthCheckNodePort", port)))
                .map_err(|cause| exhausted("HealthCheck NodePort", cause)),
        }
    }

    fn invalid(&self, field: impl Display, value: &Value, detail: impl Display) -> ApiError {
        let mut problems = Problems::default();
        problems.invalid(field, value, detail);
        self.refusal(&problems)
    }

    fn refusal(&self, problems: &Problems) -> ApiError {
        ApiError::invalid("", "Service", &self.name, problems)
    }
}

fn exhausted(what: &str, cause: &str) -> ApiError {
    ApiError::internal(format_args!("failed to allocate a {what}: {cause}"))
}
