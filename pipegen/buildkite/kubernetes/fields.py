"""The fields of the `kubernetes` plugin and of a pod. A test compares them with a real API server.

A field is written `name:type`, or `name!:type` if it is required. The types are:

    text, flag, int, quantity...  a value: see `values.py`. A field with no type is text
    A|B, 1..100                   one of these words, and a whole number in this range
    Container                     another entry of the table
    [T], {T}, {K=T}               a list, a map, and a map whose keys have the type K
    any                           not checked
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

_PULL = "Always|IfNotPresent|Never"
_ID = "0..2147483647"
_MODE = "0..511"
_RUN_AS = (
    f"runAsUser:{_ID} runAsGroup:{_ID} runAsNonRoot:flag appArmorProfile:Profile "
    "seccompProfile:Profile seLinuxOptions:SELinuxOptions windowsOptions:any"
)
_ACTIONS = "exec:ExecAction httpGet:HTTPGetAction tcpSocket:TCPSocketAction"
_EXTRAS = "envFrom:[EnvFromSource] extraVolumeMounts:[VolumeMount]"
_RARE_VOLUMES = (
    "awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume flocker gitRepo iscsi "
    "gcePersistentDisk glusterfs photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos "
    "vsphereVolume"
)

_TYPES = {
    # The agent stack's own types.
    "Plugin": "podSpec:PodSpec podSpecPatch:PodSpec podTemplate:name sidecars:[Container] "
    "gitEnvFrom:[EnvFromSource] metadata:Metadata extraVolumeMounts:[VolumeMount] "
    "checkout:Checkout commandParams:CommandParams sidecarParams:SidecarParams "
    "jobActiveDeadlineSeconds:int",
    "Metadata": "labels:{label_key=label_value} annotations:{annotation_key=text}",
    "Checkout": "skip:flag checkoutFlags cleanFlags cloneFlags fetchFlags noSubmodules:flag "
    f"{_EXTRAS} submoduleCloneConfig:[text] gitMirrors:GitMirrors "
    "gitCredentialsSecret:SecretVolume",
    "GitMirrors": "path volume:Volume cloneFlags lockTimeout:int skipUpdate:flag",
    "CommandParams": f"interposer:buildkite|vector|legacy {_EXTRAS}",
    "SidecarParams": _EXTRAS,
    # The pod. The last two fields are newer than Kubernetes 1.34.
    "PodSpec": "containers:[Container] initContainers:[Container] ephemeralContainers:any "
    "volumes:[Volume] nodeSelector:{label_key=label_value} nodeName:name affinity:Affinity "
    "tolerations:[Toleration] topologySpreadConstraints:[Spread] schedulerName schedulingGates:any "
    "priority:int priorityClassName:name preemptionPolicy:Never|PreemptLowerPriority "
    "runtimeClassName:name serviceAccountName:name serviceAccount:name "
    "automountServiceAccountToken:flag imagePullSecrets:[Reference] securityContext:PodSecurity "
    "hostIPC:flag hostNetwork:flag hostPID:flag hostUsers:flag shareProcessNamespace:flag "
    "hostname:short_name hostnameOverride subdomain:short_name setHostnameAsFQDN:flag "
    "hostAliases:[HostAlias] dnsConfig:DNSConfig enableServiceLinks:flag "
    "dnsPolicy:ClusterFirst|ClusterFirstWithHostNet|Default|None os:any readinessGates:any "
    "restartPolicy:Always|Never|OnFailure activeDeadlineSeconds:1..2147483647 "
    "terminationGracePeriodSeconds:int overhead:{resource=quantity} resources:Resources "
    "resourceClaims:[PodResourceClaim] workloadRef:any schedulingGroup:any",
    "Reference": "name",
    "HostAlias": "ip!:address hostnames:[name]",
    "DNSConfig": "nameservers:[address] searches:[text] options:[DNSOption]",
    "DNSOption": "name! value",
    "PodResourceClaim": "name!:short_name resourceClaimName:name resourceClaimTemplateName:name",
    # Containers.
    "Container": f"name:short_name image imagePullPolicy:{_PULL} command:[text] args:[text] "
    "workingDir env:[EnvVar] envFrom:[EnvFromSource] resources:Resources ports:[Port] "
    "volumeMounts:[VolumeMount] volumeDevices:[VolumeDevice] securityContext:Security "
    "livenessProbe:Probe readinessProbe:Probe startupProbe:Probe lifecycle:Lifecycle "
    "restartPolicy restartPolicyRules:any resizePolicy:any stdin:flag stdinOnce:flag tty:flag "
    "terminationMessagePath terminationMessagePolicy:FallbackToLogsOnError|File",
    "Resources": "limits:{resource=quantity} requests:{resource=quantity} claims:[ResourceClaim]",
    "ResourceClaim": "name! request",
    "Port": "containerPort!:1..65535 hostPort:0..65535 hostIP name protocol:SCTP|TCP|UDP",
    "EnvVar": "name!:variable value valueFrom:EnvVarSource",
    "EnvVarSource": "secretKeyRef:KeySelector configMapKeyRef:KeySelector fieldRef:FieldSelector "
    "resourceFieldRef:ResourceSelector fileKeyRef:any",
    "KeySelector": "name!:name key!:data_key optional:flag",
    "FieldSelector": "fieldPath!:field_path apiVersion",
    "ResourceSelector": "resource! containerName divisor:quantity",
    "EnvFromSource": "secretRef:EnvSource configMapRef:EnvSource prefix:variable",
    "EnvSource": "name!:name optional:flag",
    "Probe": f"{_ACTIONS} grpc:any initialDelaySeconds:{_ID} periodSeconds:{_ID} "
    f"timeoutSeconds:{_ID} successThreshold:{_ID} failureThreshold:{_ID} "
    "terminationGracePeriodSeconds:int",
    "Lifecycle": "postStart:Handler preStop:Handler stopSignal",
    "Handler": f"{_ACTIONS} sleep:any",
    "ExecAction": "command!:[text]",
    "HTTPGetAction": "port!:port host path scheme:HTTP|HTTPS httpHeaders:[HTTPHeader]",
    "HTTPHeader": "name! value",
    "TCPSocketAction": "port!:port host",
    # Security.
    "Security": f"{_RUN_AS} privileged:flag allowPrivilegeEscalation:flag "
    "capabilities:Capabilities readOnlyRootFilesystem:flag procMount:Default|Unmasked",
    "PodSecurity": f"{_RUN_AS} fsGroup:{_ID} fsGroupChangePolicy:Always|OnRootMismatch "
    f"supplementalGroups:[{_ID}] supplementalGroupsPolicy:Merge|Strict sysctls:[Sysctl] "
    "seLinuxChangePolicy",
    "Capabilities": "add:[text] drop:[text]",
    "Profile": "type!:Localhost|RuntimeDefault|Unconfined localhostProfile",
    "SELinuxOptions": "level role type user",
    "Sysctl": "name! value",
    # Volumes.
    "VolumeMount": "name! mountPath! readOnly:flag recursiveReadOnly subPath:relative_path "
    "subPathExpr:relative_path mountPropagation:Bidirectional|HostToContainer|None",
    "VolumeDevice": "name! devicePath!",
    "Volume": "name!:short_name emptyDir:EmptyDir hostPath:HostPath nfs:NFS csi:CSI "
    "persistentVolumeClaim:Claim secret:SecretVolume configMap:ConfigMapVolume image:ImageVolume "
    "projected:Projected downwardAPI:DownwardAPI ephemeral:Ephemeral "
    + " ".join(f"{name}:any" for name in _RARE_VOLUMES.split()),
    "EmptyDir": "medium sizeLimit:quantity",
    "HostPath": "path!:host_path "
    "type:BlockDevice|CharDevice|Directory|DirectoryOrCreate|File|FileOrCreate|Socket",
    "NFS": "server! path!:absolute_path readOnly:flag",
    "CSI": "driver! fsType readOnly:flag volumeAttributes:{text} nodePublishSecretRef:Reference",
    "Claim": "claimName! readOnly:flag",
    "SecretVolume": f"secretName! items:[KeyToPath] defaultMode:{_MODE} optional:flag",
    "ConfigMapVolume": f"name! items:[KeyToPath] defaultMode:{_MODE} optional:flag",
    "KeyToPath": f"key! path!:relative_path mode:{_MODE}",
    "ImageVolume": f"reference pullPolicy:{_PULL}",
    "Projected": f"sources:[Projection] defaultMode:{_MODE}",
    "Projection": "secret:ProjectedKeys configMap:ProjectedKeys serviceAccountToken:Token "
    "downwardAPI:any clusterTrustBundle:any podCertificate:any",
    "ProjectedKeys": "name! items:[KeyToPath] optional:flag",
    "Token": "path!:relative_path audience expirationSeconds:600..4294967296",
    "DownwardAPI": f"items:any defaultMode:{_MODE}",
    "Ephemeral": "volumeClaimTemplate!:ClaimTemplate",
    "ClaimTemplate": "spec!:ClaimSpec metadata:any",
    "ClaimSpec": "accessModes!:[ReadOnlyMany|ReadWriteMany|ReadWriteOnce|ReadWriteOncePod] "
    "resources!:Storage storageClassName:name volumeMode:Block|Filesystem volumeName "
    "volumeAttributesClassName selector:LabelSelector dataSource:any dataSourceRef:any",
    "Storage": "requests!:{quantity} limits:{quantity}",
    # Scheduling.
    "Toleration": "key:label_key operator:Equal|Exists value:label_value "
    "effect:NoExecute|NoSchedule|PreferNoSchedule tolerationSeconds:int",
    "Affinity": "nodeAffinity:NodeAffinity podAffinity:PodAffinity podAntiAffinity:PodAffinity",
    "NodeAffinity": "requiredDuringSchedulingIgnoredDuringExecution:NodeSelector "
    "preferredDuringSchedulingIgnoredDuringExecution:[PreferredNode]",
    "NodeSelector": "nodeSelectorTerms!:[NodeTerm]",
    "PreferredNode": "weight!:1..100 preference:NodeTerm",
    "NodeTerm": "matchExpressions:[NodeRequirement] matchFields:[NodeRequirement]",
    "NodeRequirement": "key!:label_key operator!:In|NotIn|Exists|DoesNotExist|Gt|Lt "
    "values:[label_value]",
    "PodAffinity": "requiredDuringSchedulingIgnoredDuringExecution:[PodTerm] "
    "preferredDuringSchedulingIgnoredDuringExecution:[PreferredPod]",
    "PreferredPod": "weight!:1..100 podAffinityTerm!:PodTerm",
    "PodTerm": "topologyKey!:label_key labelSelector:LabelSelector namespaces:[short_name] "
    "namespaceSelector:LabelSelector matchLabelKeys:[text] mismatchLabelKeys:[text]",
    "LabelSelector": "matchLabels:{label_key=label_value} matchExpressions:[LabelRequirement]",
    "LabelRequirement": "key!:label_key operator!:In|NotIn|Exists|DoesNotExist "
    "values:[label_value]",
    "Spread": "maxSkew!:1..2147483647 topologyKey! whenUnsatisfiable!:DoNotSchedule|ScheduleAnyway "
    "labelSelector:LabelSelector matchLabelKeys:[text] minDomains:int "
    "nodeAffinityPolicy:Honor|Ignore nodeTaintsPolicy:Honor|Ignore",
}


class Field(NamedTuple):
    name: str
    type: str
    is_required: bool


@cache
def fields_of(type_name: str) -> dict[str, Field] | None:
    """By name in lower case, since the stack reads names in any case. None for other types."""
    if type_name not in _TYPES:
        return None
    written = (entry.partition(":") for entry in _TYPES[type_name].split())
    fields = (Field(name.rstrip("!"), type or "text", "!" in name) for name, _, type in written)
    return {field.name.lower(): field for field in fields}
