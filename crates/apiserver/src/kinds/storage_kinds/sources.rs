//! What a PersistentVolume is made of.

use coracle_schema::names;

use crate::{object::Json, validation::Field};

/// Each source, with the fields that it requires. Where there are several, the first is the one that is checked.
const SOURCES: [(&str, &[&str]); 22] = [
    ("hostPath", &["path"]),
    ("gcePersistentDisk", &["pdName"]),
    ("awsElasticBlockStore", &["volumeID"]),
    ("glusterfs", &["endpoints", "path"]),
    ("flocker", &[]),
    ("nfs", &["server", "path"]),
    ("rbd", &["monitors", "image"]),
    ("quobyte", &["registry", "volume"]),
    ("cephfs", &["monitors"]),
    ("iscsi", &["targetPortal", "iqn"]),
    ("cinder", &["volumeID"]),
    ("fc", &[]),
    ("flexVolume", &["driver"]),
    ("azureFile", &["secretName", "shareName"]),
    ("vsphereVolume", &["volumePath"]),
    ("photonPersistentDisk", &["pdID"]),
    ("portworxVolume", &["volumeID"]),
    ("azureDisk", &["diskName", "diskURI"]),
    ("scaleIO", &["gateway", "system", "volumeName"]),
    ("local", &["path"]),
    ("storageos", &["volumeName"]),
    ("csi", &["volumeHandle"]),
];
const HOST_PATH_TYPES: [&str; 8] =
    ["", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"];

pub(super) fn fields() -> impl Iterator<Item = &'static str> {
    SOURCES.iter().map(|(name, _)| *name)
}

pub(super) fn validate(spec: Field<'_>, volume_name: &str) {
    let mut given = SOURCES.iter().filter(|(name, _)| spec.get(name).is_set()).peekable();
    if given.peek().is_none() {
        spec.missing("must specify a volume type");
    }
    for (index, &(name, required)) in given.enumerate() {
        if index > 0 && name != "flexVolume" {
            spec.get(if name == "cephfs" { "cephFS" } else { name })
                .forbidden("may not specify more than 1 volume type");
            continue;
        }
        let source = spec.get(if name == "gcePersistentDisk" { "persistentDisk" } else { name }).holding(&spec[name]);
        source.requires(required);
        validate_source(name, source, volume_name);
        if name == "local" && !spec.get("nodeAffinity").is_set() {
            spec.get("nodeAffinity").missing("Local volume requires node affinity");
        }
    }
}

fn validate_source(name: &str, source: Field<'_>, volume_name: &str) {
    let secret = source.get("secretRef");
    match name {
        "hostPath" | "local" if !source.get("path").is_blank() => {
            if source["path"].text().split('/').any(|step| step == "..") {
                source.get("path").invalid("must not contain '..'");
            }
            source.get("type").one_of(&HOST_PATH_TYPES);
        }
        "gcePersistentDisk" | "awsElasticBlockStore" => {
            source.get("partition").within(0..=255, "must be between 1 and 255, inclusive");
        }
        "glusterfs" => source.get("endpointsNamespace").format(names::dns_label),
        "flocker" => validate_flocker(source),
        "nfs" if !source["path"].text().starts_with('/') => source.get("path").invalid("must be an absolute path"),
        "quobyte" if !source.get("registry").is_blank() => validate_quobyte(source),
        "iscsi" => validate_iscsi(source, volume_name),
        "cinder" if secret.is_set() => secret.requires(&["name", "namespace"]),
        "fc" => validate_fibre_channel(source),
        "flexVolume" => validate_flex_options(source.get("options")),
        "azureFile" if source["secretNamespace"] == "" => source.get("secretNamespace").missing(""),
        "azureDisk" => validate_azure_disk(source),
        "storageos" => {
            source.get("volumeName").format(names::dns_label);
            source.get("volumeNamespace").format(names::dns_label);
            if secret.is_set() {
                secret.requires(&["name", "namespace"]);
            }
        }
        "csi" => validate_csi(source),
        _ => {}
    }
}

pub(crate) fn validate_driver_name(driver: Field<'_>) {
    driver.required();
    driver.max_bytes(63);
    driver.format_of(driver.text(), |name| names::dns_subdomain(&name.to_lowercase()));
}

fn validate_csi(csi: Field<'_>) {
    validate_driver_name(csi.get("driver"));
    let secrets =
        ["controllerPublishSecretRef", "controllerExpandSecretRef", "nodePublishSecretRef", "nodeExpandSecretRef"];
    for secret in secrets.iter().filter_map(|field| csi.get(field).if_set()) {
        secret.get("name").required_format(names::dns_subdomain);
        secret.get("namespace").required_format(names::dns_label);
    }
}

fn validate_flocker(flocker: Field<'_>) {
    match (flocker.get("datasetName").is_set(), flocker.get("datasetUUID").is_set()) {
        (false, false) => flocker.missing("one of datasetName and datasetUUID is required"),
        (true, true) => flocker.invalid("datasetName and datasetUUID can not be specified simultaneously"),
        _ => {}
    }
    if flocker["datasetName"].text().contains('/') {
        flocker.get("datasetName").invalid("must not contain '/'");
    }
}

fn validate_quobyte(quobyte: Field<'_>) {
    let has_port = |pair: &str| {
        pair.rsplit_once(':')
            .is_some_and(|(host, _)| !host.contains(':') || host.starts_with('[') && host.ends_with(']'))
    };
    if quobyte["tenant"].text().len() > 64 {
        quobyte.get("tenant").missing("must be a UUID and may not exceed a length of 64 characters");
    } else if !quobyte["registry"].text().split(',').all(has_port) {
        quobyte.get("registry").invalid("must be a host:port pair or multiple pairs separated by commas");
    }
}

fn validate_iscsi(iscsi: Field<'_>, volume_name: &str) {
    let (portal, initiator) = (&iscsi["targetPortal"], &iscsi["initiatorName"]);
    if !initiator.is_null() && volume_name.len() + portal.text().len() >= 64 {
        iscsi.get("targetportal").holding(portal).invalid(
            "Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName \
             is specified.",
        );
    }
    let given = [
        iscsi.get("iqn").if_set().filter(|iqn| !iqn.is_blank()),
        iscsi.get("initiatorname").holding(initiator).if_set(),
    ];
    given
        .iter()
        .flatten()
        .filter(|name| !is_iscsi_name(name.text()))
        .for_each(|name| name.invalid("must be valid format"));
    iscsi.get("lun").between(0, 255);
    if iscsi.get("secretRef").is_set() {
        iscsi.get("secretRef.name").required();
    } else if iscsi["chapAuthDiscovery"] == true || iscsi["chapAuthSession"] == true {
        iscsi.get("secretRef").missing("");
    }
}

fn is_iscsi_name(name: &str) -> bool {
    let is_code = |rest: &str, length: usize| {
        rest.len() == length + 1 && rest.bytes().skip(1).all(|byte| byte.is_ascii_alphanumeric())
    };
    let is_dated = |rest: &str| {
        let (date, rest) = rest.split_at_checked(9)?;
        let (domain, target) = rest.split_once(':')?;
        let fits = |(byte, form): (u8, u8)| if form == b'0' { byte.is_ascii_digit() } else { byte == form };
        let is_domain = !domain.is_empty() && domain.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        let is_target =
            !target.is_empty() && !target.contains(|c: char| ",;*&$|".contains(c) || c.is_ascii_whitespace());
        Some(date.bytes().zip(*b".0000-00.").all(fits) && is_domain && is_target)
    };
    match name.split_at_checked(3) {
        Some(("iqn", rest)) => is_dated(rest) == Some(true),
        Some(("eui", rest)) => is_code(rest, 16),
        Some(("naa", rest)) => is_code(rest, 32),
        _ => false,
    }
}

fn validate_fibre_channel(fc: Field<'_>) {
    let (targets, lun) = (fc.get("targetWWNs"), fc.get("lun"));
    match (targets.is_set(), fc.get("wwids").is_set()) {
        (false, false) => targets.missing("must specify either targetWWNs or wwids, but not both"),
        (true, true) => targets.invalid("targetWWNs and wwids can not be specified simultaneously"),
        _ => {}
    }
    match (targets.is_set(), lun.is_set()) {
        (true, false) => lun.missing("lun is required if targetWWNs is specified"),
        (true, true) => lun.between(0, 255),
        _ => {}
    }
}

fn validate_flex_options(options: Field<'_>) {
    for (key, option) in options.each_entry() {
        let domain = format!(".{}", key.split('/').next().unwrap_or_default().to_lowercase());
        if domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io") {
            option.holding(&key.into()).invalid("kubernetes.io and k8s.io namespaces are reserved");
        }
    }
}

fn validate_azure_disk(disk: Field<'_>) {
    disk.get("cachingMode").one_of(&["None", "ReadOnly", "ReadWrite"]);
    disk.get("kind").one_of(&["Dedicated", "Managed", "Shared"]);
    let (start, rest) = match disk["kind"].text() {
        "Managed" => {
            ("/subscriptions/", "{sub-id}/resourcegroups/{group-name}/providers/microsoft.compute/disks/{disk-id}")
        }
        _ => ("https://", "{account-name}.blob.windows.net/{container-name}/{disk-name}.vhd"),
    };
    if !disk["diskURI"].text().starts_with(start) {
        disk.get("diskURI").unsupported(&[&format!("{start}{rest}")]);
    }
}
