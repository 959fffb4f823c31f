"""What the API server requires of several fields together, by the type that holds them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pipegen.buildkite.kubernetes.values import amount, is_known
from pipegen.data import KeyPath

Fields = Mapping[str, Any]
Errors = Iterator[tuple[KeyPath, str]]


def resource_errors(resources: Fields, has_all_limits: bool) -> Errors:
    """`has_all_limits` is false where a resource class or a pod template may add limits."""
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    for bound, quantities in (("limits", limits), ("requests", requests)):
        for name, quantity in quantities.items():
            number = amount(quantity)
            if _is_device(name) and number and number != number.to_integral_value():
                yield (bound, name), f"{name} must be a whole number, not {quantity}"
            if name.startswith("hugepages-") and not {"cpu", "memory"} & {*limits, *requests}:
                yield (bound, name), "huge pages need cpu or memory as well"
    for name, quantity in requests.items():
        request, limit = amount(quantity), amount(limits.get(name))
        is_exact = _is_device(name) or name.startswith("hugepages-")
        if is_exact and name not in limits and has_all_limits:
            yield ("requests", name), f"{name} must be in limits; a request alone is not enough"
        elif request is not None and limit is not None:
            both = f"the request for {name} is {quantity}, and its limit is {limits[name]}"
            if request > limit or (is_exact and request != limit):
                rule = "they must be equal" if is_exact else "it must not be above the limit"
                yield ("requests", name), f"{both}; {rule}"


def _is_device(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def _one_of(*names: str, is_required: bool = True) -> Callable[[Fields], Errors]:
    def errors(fields: Fields) -> Errors:
        given = [name for name in names if fields.get(name, "") != ""]
        if len(given) > 1:
            yield (given[1],), f"{given[0]} and {given[1]} cannot both be set"
        elif is_required and not given:
            yield (), f"this needs one of {', '.join(names)}"

    return errors


def _volume(fields: Fields) -> Errors:
    return _one_of(*(name for name in fields if name != "name"), is_required=False)(fields)


def _toleration(fields: Fields) -> Errors:
    if not is_known(operator := fields.get("operator") or "Equal"):
        return
    if operator == "Exists" and fields.get("value"):
        yield ("value",), "a toleration with the operator Exists takes no value"
    if operator != "Exists" and not fields.get("key"):
        yield (), "a toleration without a key needs the operator Exists"
    if "tolerationSeconds" in fields and fields.get("effect") != "NoExecute":
        yield ("tolerationSeconds",), "tolerationSeconds needs the effect NoExecute"


def _requirement(fields: Fields) -> Errors:
    operator, count = fields["operator"], len(fields.get("values", ()))
    if operator in ("In", "NotIn") and not count:
        yield ("operator",), f"the operator {operator} needs values"
    elif operator in ("Exists", "DoesNotExist") and count:
        yield ("values",), f"the operator {operator} takes no values"
    elif operator in ("Gt", "Lt") and count != 1:
        yield ("operator",), f"the operator {operator} needs exactly one value"


def _security(fields: Fields) -> Errors:
    if fields.get("privileged") and fields.get("allowPrivilegeEscalation") is False:
        yield ("privileged",), "privileged cannot be true while allowPrivilegeEscalation is false"


def _profile(fields: Fields) -> Errors:
    if is_known(fields["type"]) and (fields["type"] == "Localhost") != (
        "localhostProfile" in fields
    ):
        yield ("type",), "the type Localhost needs a localhostProfile, and other types take none"


def _pod(fields: Fields) -> Errors:
    if fields.get("dnsPolicy") == "None" and not fields.get("dnsConfig", {}).get("nameservers"):
        yield ("dnsPolicy",), "dnsPolicy None needs dnsConfig.nameservers"
    if fields.get("hostPID") and fields.get("shareProcessNamespace"):
        yield ("hostPID",), "hostPID and shareProcessNamespace cannot both be true"
    if fields.get("ephemeralContainers"):
        yield ("ephemeralContainers",), "a new pod cannot have ephemeralContainers"


_ACTIONS = ("exec", "httpGet", "tcpSocket")
CONSTRAINTS: dict[str, Callable[[Fields], Errors]] = {
    "PodSpec": _pod,
    "PodResourceClaim": _one_of("resourceClaimName", "resourceClaimTemplateName"),
    "EnvVar": _one_of("value", "valueFrom", is_required=False),
    "EnvVarSource": _one_of(
        "secretKeyRef", "configMapKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef"
    ),
    "EnvFromSource": _one_of("secretRef", "configMapRef"),
    "Probe": _one_of(*_ACTIONS, "grpc"),
    "Handler": _one_of(*_ACTIONS, "sleep"),
    "Security": _security,
    "Profile": _profile,
    "VolumeMount": _one_of("subPath", "subPathExpr", is_required=False),
    "Volume": _volume,
    "Toleration": _toleration,
    "NodeRequirement": _requirement,
    "LabelRequirement": _requirement,
}
