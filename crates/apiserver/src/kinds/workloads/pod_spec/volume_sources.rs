//! Where a volume's content comes from.

use coracle_schema::names;

use super::{
    complaints,
    files::{
        BACKSTEP, descending_path, has_backstep, validate_downward_files, validate_key_file, validate_mode,
        validate_projections,
    },
};
use crate::{kinds::storage_kinds::validate_claim_spec, metadata, object::Json, validation::Field};

const HOST_PATH_TYPES: [&str; 8] =
    ["", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"];

/// `kind` is the source's field in a volume, such as `nfs`.
pub(crate) fn validate_volume_source(kind: &str, source: Field<'_>) {
    source.requires(match kind {
        "awsElasticBlockStore" | "cinder" | "portworxVolume" => &["volumeID"],
        "azureDisk" => &["diskName", "diskURI"],
        "azureFile" => &["secretName", "shareName"],
        "cephfs" => &["monitors"],
        "configMap" => &["name"],
        "csi" | "flexVolume" => &["driver"],
        "ephemeral" => &["volumeClaimTemplate"],
        "gcePersistentDisk" => &["pdName"],
        "gitRepo" => &["repository"],
        "glusterfs" => &["endpoints", "path"],
        "hostPath" => &["path"],
        "iscsi" => &["targetPortal", "iqn"],
        "nfs" => &["server", "path"],
        "persistentVolumeClaim" => &["claimName"],
        "photonPersistentDisk" => &["pdID"],
        "quobyte" => &["volume"],
        "rbd" => &["monitors", "image"],
        "scaleIO" => &["gateway", "system", "volumeName"],
        "secret" => &["secretName"],
        "storageos" => &["volumeName"],
        "vsphereVolume" => &["volumePath"],
        _ => &[],
    });
    validate_mode(source.get("defaultMode"));
    if matches!(kind, "cinder" | "storageos") && source.get("secretRef").is_set() {
        source.requires(&["secretRef.name"]);
    }
    match kind {
        "awsElasticBlockStore" | "gcePersistentDisk" => source.get("partition").between(1, 255),
        "azureDisk" => validate_azure_disk(source),
        "configMap" | "secret" => source.get("items").each().for_each(validate_key_file),
        "csi" => validate_csi(source),
        "downwardAPI" => validate_downward_files(source),
        "emptyDir" if source["sizeLimit"].text().starts_with('-') => {
            source.get("sizeLimit").forbidden("SizeLimit field must be a valid resource quantity");
        }
        "ephemeral" => source.get("volumeClaimTemplate").if_set().into_iter().for_each(validate_claim_template),
        "fc" => validate_fibre_channel(source),
        "flexVolume" => validate_flex_options(source.get("options")),
        "flocker" => validate_flocker(source),
        "gitRepo" => source.get("directory").format(descending_path),
        "hostPath" if !source.get("path").is_blank() => {
            source.get("path").format(|path| complaints([(has_backstep(path), BACKSTEP)]));
            source.get("type").one_of(&HOST_PATH_TYPES);
        }
        "iscsi" => validate_iscsi(source),
        "nfs" if !source["path"].text().starts_with('/') => source.get("path").invalid("must be an absolute path"),
        "projected" => validate_projections(source),
        "quobyte" => validate_quobyte(source),
        "storageos" => {
            source.get("volumeName").format(names::dns_label);
            source.get("volumeNamespace").format(names::dns_label);
        }
        _ => {}
    }
}

fn validate_claim_template(template: Field<'_>) {
    let meta = template.get("metadata");
    meta.get("annotations").report(|path, annotations, problems| {
        metadata::validate_annotations(path, annotations, problems);
    });
    meta.get("labels").labels();
    for (name, value) in meta.entries().filter(|(name, _)| !matches!(name.as_str(), "annotations" | "labels")) {
        // Kubernetes names the field by lowering the first letter of Go's name for it.
        meta.get(if name == "uid" { "uID" } else { name }).holding(value).must_be_unset("cannot be set");
    }
    template.get("spec").report(|path, spec, problems| validate_claim_spec(spec, path, problems));
}

fn validate_csi(source: Field<'_>) {
    source.get("driver").max_bytes(63);
    source.get("driver").format(|name| names::dns_subdomain(&name.to_lowercase()));
    if source.get("nodePublishSecretRef").is_set()
        && let Some(secret) = source.get("nodePublishSecretRef.name").required()
    {
        source.get("name").format_of(secret.text(), names::dns_subdomain);
    }
}

fn validate_azure_disk(source: Field<'_>) {
    source.get("cachingMode").one_of(&["None", "ReadOnly", "ReadWrite"]);
    source.get("kind").one_of(&["Dedicated", "Managed", "Shared"]);
    let (start, form) = match source["kind"].text() {
        "Managed" => (
            "/subscriptions/",
            "/subscriptions/{sub-id}/resourcegroups/{group-name}/providers/microsoft.compute/disks/{disk-id}",
        ),
        _ => ("https://", "https://{account-name}.blob.core.windows.net/{container-name}/{disk-name}.vhd"),
    };
    if !source["diskURI"].text().starts_with(start) {
        source.get("diskURI").unsupported(&[form]);
    }
}

fn validate_fibre_channel(source: Field<'_>) {
    let (targets, lun) = (source.get("targetWWNs"), source.get("lun"));
    match (targets.is_set(), source.get("wwids").is_set()) {
        (false, false) => targets.missing("must specify either targetWWNs or wwids, but not both"),
        (true, true) => targets.invalid("targetWWNs and wwids can not be specified simultaneously"),
        _ => {}
    }
    match (targets.is_set(), lun.is_set()) {
        (true, true) => lun.between(0, 255),
        (true, false) => lun.missing("lun is required if targetWWNs is specified"),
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

fn validate_flocker(source: Field<'_>) {
    let name = source.get("datasetName");
    match (name.is_set(), source.get("datasetUUID").is_set()) {
        (false, false) => source.missing("one of datasetName and datasetUUID is required"),
        (true, true) => source.invalid("datasetName and datasetUUID can not be specified simultaneously"),
        _ => {}
    }
    name.format(|name| complaints([(name.contains('/'), "must not contain '/'")]));
}

fn validate_iscsi(source: Field<'_>) {
    if !source.get("iqn").is_blank() {
        source.get("iqn").format(iscsi_name);
    }
    source.get("lun").between(0, 255);
    if source["chapAuthDiscovery"] == true || source["chapAuthSession"] == true {
        source.requires(&["secretRef"]);
    }
    source.get("initiatorname").holding(&source["initiatorName"]).format(iscsi_name);
}

fn iscsi_name(name: &str) -> Vec<String> {
    let is_code = |length: usize| name.len() == length + 4 && name.bytes().skip(4).all(|c| c.is_ascii_alphanumeric());
    let is_valid = match name.get(..3) {
        Some("iqn") => read_iqn(name).is_some(),
        Some("eui") => is_code(16),
        Some("naa") => is_code(32),
        _ => return vec!["must be valid format starting with iqn, eui, or naa".into()],
    };
    complaints([(!is_valid, "must be valid format")])
}

/// `iqn.YYYY-MM.authority:target`.
fn read_iqn(name: &str) -> Option<()> {
    let (date, rest) = name.strip_prefix("iqn.")?.split_once('.')?;
    let ((year, month), (authority, target)) = (date.split_once('-')?, rest.split_once(':')?);
    let is_number = |text: &str, length| text.len() == length && text.bytes().all(|byte| byte.is_ascii_digit());
    let has_authority =
        !authority.is_empty() && authority.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let has_target = !target.is_empty() && !target.contains(|c: char| c.is_ascii_whitespace() || ",;*&$|".contains(c));
    (is_number(year, 4) && is_number(month, 2) && has_authority && has_target).then_some(())
}

fn validate_quobyte(source: Field<'_>) {
    const FORM: &str = "must be a host:port pair or multiple pairs separated by commas";
    let is_pair = |text: &str| {
        text.rsplit_once(':').is_some_and(|(host, port)| {
            let bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let host = bracketed.or((!host.contains(':')).then_some(host));
            host.is_some_and(|host| !host.contains(['[', ']'])) && !port.contains(['[', ']'])
        })
    };
    let registry = source.get("registry");
    if registry.is_blank() {
        registry.missing(FORM);
    } else if source["tenant"].text().len() > 64 {
        source.get("tenant").missing("must be a UUID and may not exceed a length of 64 characters");
    } else if !registry.text().split(',').all(is_pair) {
        registry.invalid(FORM);
    }
}
