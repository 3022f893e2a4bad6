//! The descriptions that `kubectl explain` shows, as `k8s-openapi` carries them.

use schemars::SchemaGenerator;
use serde_json::{Map, Value};

macro_rules! add_kinds {
    ($generator:ident; $($($module:ident)::+: $($kind:ident)+;)+) => {$({
        use k8s_openapi::$($module)::+ as module;
        $($generator.subschema_for::<module::$kind>();)+
    })+};
}

/// Every served kind, and all the types that those mention.
pub fn schemas() -> Map<String, Value> {
    let mut generator = SchemaGenerator::default();
    add_kinds! {
        generator;
        api::admissionregistration::v1: MutatingWebhookConfiguration ValidatingAdmissionPolicy
            ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration;
        api::apps::v1: ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet;
        api::authentication::v1: SelfSubjectReview TokenReview TokenRequest;
        api::authorization::v1: LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview
            SubjectAccessReview;
        api::autoscaling::v1: HorizontalPodAutoscaler Scale;
        api::autoscaling::v2: HorizontalPodAutoscaler;
        api::batch::v1: CronJob Job;
        api::certificates::v1: CertificateSigningRequest;
        api::coordination::v1: Lease;
        api::core::v1: Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node
            PersistentVolumeClaim PersistentVolume Pod PodTemplate ReplicationController ResourceQuota Secret
            ServiceAccount Service;
        api::discovery::v1: EndpointSlice;
        api::events::v1: Event;
        api::flowcontrol::v1: FlowSchema PriorityLevelConfiguration;
        api::networking::v1: IngressClass Ingress IPAddress NetworkPolicy ServiceCIDR;
        api::node::v1: RuntimeClass;
        api::policy::v1: PodDisruptionBudget Eviction;
        api::rbac::v1: ClusterRoleBinding ClusterRole RoleBinding Role;
        api::resource::v1: DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice;
        api::scheduling::v1: PriorityClass;
        api::storage::v1: CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass;
        apiextensions_apiserver::pkg::apis::apiextensions::v1: CustomResourceDefinition;
        kube_aggregator::pkg::apis::apiregistration::v1: APIService;
    }
    generator.take_definitions(false)
}
