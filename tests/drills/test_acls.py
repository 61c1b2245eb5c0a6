"""A broker with ACLs, on which one permission at a time is left out."""

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from nextread.local.broker import start_broker, wait_for_broker
from nextread.local.children import Supervisor
from streams.kafka.admin import ensure_topics
from tests.drills.cluster import administer
from tests.running import nextread
from tests.site import own_topics, settings_for

AUTHORIZING = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
    "early.start.listeners": "CONTROLLER",
}


@pytest.fixture(scope="module")
def guarded_broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kafka")
    with Supervisor(folder) as supervisor:
        wait_for_broker(supervisor, address := start_broker(supervisor, folder, overrides=AUTHORIZING))
        yield address


@pytest.mark.parametrize(
    ("operation", "kind", "name"),
    [
        ("Read", "topic", "pageviews"),
        ("Read", "topic", "journal"),
        ("Read", "topic", "histories"),
        ("Write", "topic", "journal"),
        ("Read", "group", "intake-lease"),
        ("Read", "group", "workers"),
        ("Write", "transactional id", "intake"),
    ],
)
def test_a_missing_acl_is_named(guarded_broker, tmp_path, operation, kind, name):
    ensure_topics(kafka := own_topics(guarded_broker))
    resource = f"{kafka.group}-{name}"
    # With only Describe allowed on it, and the opposite of what is left out, it is no longer open to everyone.
    allowed = [AclOperation.DESCRIBE, AclOperation.WRITE if operation == "Read" else AclOperation.READ]
    resource_type = ResourceType[kind.upper().replace(" ", "_")]
    acls = [
        AclBinding(resource_type, resource, ResourcePatternType.LITERAL, "User:*", "*", one, AclPermissionType.ALLOW)
        for one in allowed
    ]
    administer(guarded_broker, lambda admin: admin.create_acls(acls))
    result = nextread(
        "run", "--data-dir", tmp_path / "data", "--kafka", guarded_broker, env=settings_for(kafka), timeout=200
    )
    assert result.returncode == 1
    assert f"ACL {operation} on the {kind}" in (last := result.stderr.splitlines()[-1]) and resource in last
