//! Network interfaces and the host's main addresses, without sending a packet.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};

use nix::net::if_::InterfaceFlags;
use serde::Serialize;
use serde_json::{Value, json};

use super::Root;

/// The host's ends of containers' links, which come and go by the hundred.
const TRANSIENT: [&str; 3] = ["veth", "cali", "lxc"];
/// `IFA_F_TEMPORARY | IFA_F_DEPRECATED` of `linux/if_addr.h`.
const SHORT_LIVED: u32 = 0x01 | 0x20;
/// `RTF_REJECT` of `linux/route.h`.
const REJECT: u32 = 0x200;

#[derive(Default, Serialize)]
struct Interface {
    ipv4: Vec<Ipv4Addr>,
    ipv6: Vec<Ipv6Addr>,
    mac: Option<String>,
    up: bool,
    #[serde(skip)]
    loopback: bool,
}

pub(super) fn network(root: &Root<'_>) -> Value {
    let interfaces = interfaces();
    // Privacy addresses rotate, and a catalog that used one would change with them.
    let short_lived: Vec<_> =
        root.lines("proc/net/if_inet6").filter_map(|line| short_lived(&line)).collect();
    let ipv4 = candidates(&interfaces, default_route(root, "proc/net/route", ipv4_default))
        .flat_map(|interface| &interface.ipv4)
        .find(|address| !address.is_link_local());
    let ipv6 = candidates(&interfaces, default_route(root, "proc/net/ipv6_route", ipv6_default))
        .flat_map(|interface| &interface.ipv6)
        .find(|address| !address.is_unicast_link_local() && !short_lived.contains(address));
    json!({ "interfaces": interfaces, "ipv4": ipv4, "ipv6": ipv6 })
}

fn interfaces() -> BTreeMap<String, Interface> {
    let mut interfaces = BTreeMap::<String, Interface>::new();
    for entry in nix::ifaddrs::getifaddrs().into_iter().flatten() {
        let interface = interfaces.entry(entry.interface_name).or_default();
        interface.up = entry.flags.contains(InterfaceFlags::IFF_UP);
        interface.loopback = entry.flags.contains(InterfaceFlags::IFF_LOOPBACK);
        let Some(address) = entry.address else { continue };
        interface.ipv4.extend(address.as_sockaddr_in().map(|address| address.ip()));
        interface.ipv6.extend(address.as_sockaddr_in6().map(|address| address.ip()));
        let link = address.as_link_addr().filter(|link| link.halen() == 6);
        if let Some(mac) = link.and_then(|link| link.addr()).filter(|mac| *mac != [0; 6]) {
            interface.mac = Some(mac.map(|byte| format!("{byte:02x}")).join(":"));
        }
    }
    interfaces.retain(|name, interface| {
        !interface.ipv4.is_empty() || !TRANSIENT.iter().any(|prefix| name.starts_with(prefix))
    });
    interfaces
}

/// The interface of the default route, then the others that are up.
fn candidates(
    interfaces: &BTreeMap<String, Interface>,
    default: Option<String>,
) -> impl Iterator<Item = &Interface> {
    let default = default.and_then(|name| interfaces.get(&name));
    default.into_iter().chain(interfaces.values()).filter(|it| it.up && !it.loopback)
}

/// The interface of the default route with the lowest metric.
fn default_route(
    root: &Root<'_>,
    table: &str,
    parse: fn(&[&str]) -> Option<(u32, String)>,
) -> Option<String> {
    // A router holds a million routes. Default routes are among the first that the kernel lists.
    let routes = root.lines(table).take(4096);
    let defaults = routes.filter_map(|line| parse(&line.split_whitespace().collect::<Vec<_>>()));
    defaults.min().map(|(_, interface)| interface)
}

fn ipv4_default(fields: &[&str]) -> Option<(u32, String)> {
    let [interface, "00000000", _, _, _, _, metric, "00000000", ..] = fields else { return None };
    Some((metric.parse().ok()?, (*interface).to_owned()))
}

fn ipv6_default(fields: &[&str]) -> Option<(u32, String)> {
    let [_, "00", _, _, _, metric, _, _, flags, interface] = fields else { return None };
    let metric = u32::from_str_radix(metric, 16).ok()?;
    (u32::from_str_radix(flags, 16).ok()? & REJECT == 0).then(|| (metric, (*interface).to_owned()))
}

fn short_lived(line: &str) -> Option<Ipv6Addr> {
    let mut fields = line.split_whitespace();
    let address = u128::from_str_radix(fields.next()?, 16).ok()?;
    (u32::from_str_radix(fields.nth(3)?, 16).ok()? & SHORT_LIVED != 0).then(|| address.into())
}
