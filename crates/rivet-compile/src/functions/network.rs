//! Arithmetic on IPv4 and IPv6 prefixes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::{
    Fault, Function, Outcome,
    arguments::{Arguments, copied, wrong},
    function,
};
use crate::{
    budget::Budget,
    value::{Number, Value},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "cidrcontains(prefix, inner)",
        "Whether an address or a prefix lies within the prefix.",
        r#"cidrcontains("10.0.0.0/8", "10.1.2.3")"#,
        contains,
    ),
    function(
        "cidrhost(prefix, number)",
        "The address with this number in the prefix. A negative number counts from its end.",
        r#"cidrhost("10.1.2.0/24", 10)"#,
        host,
    ),
    function(
        "cidrnetmask(prefix)",
        "The mask of an IPv4 prefix.",
        r#"cidrnetmask("10.0.0.0/20")"#,
        |budget, args| match prefix(args, 0)? {
            IpNet::V4(network) => copied(budget, &network.netmask().to_string()),
            IpNet::V6(_) => Err(wrong(0, "must be an IPv4 prefix")),
        },
    ),
    function(
        "cidrsubnet(prefix, newbits, number)",
        "The subnet with this number among those that are `newbits` longer.",
        r#"cidrsubnet("10.0.0.0/16", 8, 2)"#,
        subnet,
    ),
    function(
        "cidrsubnets(prefix, newbits...)",
        "Consecutive subnets, each longer than the prefix by its `newbits`.",
        r#"cidrsubnets("10.0.0.0/16", 8, 2)"#,
        subnets,
    ),
];

fn prefix(args: &[Value], index: usize) -> Result<IpNet, Fault> {
    let network = parse(&args.text(index)?);
    Ok(network.ok_or_else(|| wrong(index, "must be a prefix, such as `10.0.0.0/16`"))?.trunc())
}

/// OpenTofu reads an IPv4 octet with zeros in front as decimal, where `ipnet` refuses it.
fn parse(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| {
        let (address, length) = text.split_once('/')?;
        let octet = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
        let octets: Vec<u8> = address.split('.').map(octet).collect::<Option<_>>()?;
        IpNet::new(<[u8; 4]>::try_from(octets).ok()?.into(), octet(length)?).ok()
    })
}

/// The offset of the last address in a prefix of this length.
fn last_offset(network: IpNet, length: u8) -> u128 {
    u128::MAX.unbounded_shr(u32::from(128 - network.max_prefix_len()) + u32::from(length))
}

/// The address at `offset`, which lies within `network`.
fn address(network: IpNet, offset: u128) -> IpAddr {
    match network.addr() {
        IpAddr::V4(first) => Ipv4Addr::from_bits(first.to_bits() | offset as u32).into(),
        IpAddr::V6(first) => Ipv6Addr::from_bits(first.to_bits() | offset).into(),
    }
}

fn whole(args: &[Value], index: usize) -> Result<i128, Fault> {
    args.number(index)
        .map(Number::as_i128)?
        .ok_or_else(|| wrong(index, "must be a whole number that fits in 64 bits"))
}

/// The length of `network` with the bits of the argument at `index` added.
fn longer(network: IpNet, args: &[Value], index: usize, fewest: u8) -> Result<u8, Fault> {
    let most = network.max_prefix_len() - network.prefix_len();
    let bits = u8::try_from(args.int(index)?).ok().filter(|bits| (fewest..=most).contains(bits));
    Ok(network.prefix_len()
        + bits.ok_or_else(|| {
            wrong(index, format!("must be from {fewest} to {most} for this prefix"))
        })?)
}

fn contains(_: &mut Budget, args: &[Value]) -> Outcome {
    let (outer, text) = (prefix(args, 0)?, args.text(1)?);
    let length = match (text.contains('/'), text.contains(':')) {
        (true, _) => "",
        (_, true) => "/128",
        _ => "/32",
    };
    let inner = parse(&format!("{text}{length}"))
        .ok_or_else(|| wrong(1, "must be an address or a prefix"))?;
    if inner.max_prefix_len() != outer.max_prefix_len() {
        return Err(wrong(1, "must be of the same IP version as the prefix"));
    }
    Ok(outer.contains(&inner).into())
}

fn host(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (network, number) = (prefix(args, 0)?, whole(args, 1)?);
    let last = last_offset(network, network.prefix_len());
    let offset = if number < 0 {
        last.checked_sub(number.unsigned_abs() - 1)
    } else {
        Some(number.unsigned_abs())
    };
    let offset =
        offset.filter(|&offset| offset <= last).ok_or_else(|| wrong(1, "is outside the prefix"))?;
    copied(budget, &address(network, offset).to_string())
}

fn subnet(budget: &mut Budget, args: &[Value]) -> Outcome {
    let network = prefix(args, 0)?;
    let length = longer(network, args, 1, 0)?;
    let last = u128::MAX.unbounded_shr(u32::from(128 - (length - network.prefix_len())));
    let number = u128::try_from(whole(args, 2)?).ok().filter(|&number| number <= last);
    let number = number.ok_or_else(|| wrong(2, format!("must be from 0 to {last}")))?;
    let offset = number.unbounded_shl(u32::from(network.max_prefix_len() - length));
    copied(budget, &format!("{}/{length}", address(network, offset)))
}

fn subnets(budget: &mut Budget, args: &[Value]) -> Outcome {
    let network = prefix(args, 0)?;
    budget.elements(args.len() as u64)?;
    let (mut free, mut subnets) = (Some(0_u128), Vec::new());
    for index in 1..args.len() {
        let length = longer(network, args, index, 1)?;
        let span = last_offset(network, length);
        let start = free
            .and_then(|free| free.checked_next_multiple_of(span + 1))
            .filter(|&start| start <= last_offset(network, network.prefix_len()))
            .ok_or_else(|| wrong(index, "asks for more room than the prefix has left"))?;
        subnets.push(copied(budget, &format!("{}/{length}", address(network, start)))?);
        free = start.checked_add(span + 1);
    }
    Ok(subnets.into())
}
