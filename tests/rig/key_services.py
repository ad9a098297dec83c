"""A mock of the AWS services that hand out keys: STS, a container's endpoint and IMDSv2."""

import json
import time
import urllib.parse

import botocore.auth
import botocore.awsrequest
import botocore.credentials

from .proxy import Proxy, Reply, refusal

ROLES = "/latest/meta-data/iam/security-credentials/"


def key_id_of(request):
    return request.headers.get("authorization", "").partition("Credential=")[2].partition("/")[0]


def is_signed_right(request):
    """Every secret here is its key id with `secret-` before it."""
    names = request.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    headers = {name: request.headers[name] for name in names}
    url = f"http://{headers['host']}{request.target}"
    again = botocore.awsrequest.AWSRequest("POST", url, headers, request.body)
    again.context["timestamp"] = headers["x-amz-date"]
    keys = botocore.credentials.Credentials("", f"secret-{key_id_of(request)}")
    signer = botocore.auth.SigV4Auth(keys, "sts", "us-east-1")
    to_sign = signer.string_to_sign(again, signer.canonical_request(again))
    return request.headers["authorization"].endswith(signer.signature(to_sign, again))


class KeyServices(Proxy):
    """A key's id tells how it was got, unless `issue` is replaced."""

    def __init__(self):
        super().__init__()
        self.rule, self.seconds, self.forms = self._answer, 3600, []
        self.issue = lambda name: (name, f"secret-{name}", "session")

    def _keys(self, name, token_field):
        end = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.seconds))
        fields = ["AccessKeyId", "SecretAccessKey", token_field, "Expiration"]
        return dict(zip(fields, [*self.issue(name), end]))

    def _sts(self, request):
        self.forms.append(form := dict(urllib.parse.parse_qsl(request.body.decode())))
        by = form.get("WebIdentityToken") or (is_signed_right(request) and key_id_of(request))
        if not by or by == "secret-stale":
            return refusal(403, "AccessDenied")
        keys = self._keys(f"{form['RoleArn'].rpartition('/')[2]}.by.{by}", "SessionToken")
        inner = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        result = f"{form['Action']}Result"
        return Reply(
            200, f"<R><{result}><Credentials>{inner}</Credentials></{result}></R>".encode()
        )

    def _answer(self, request):
        if request.method == "POST":
            return self._sts(request)
        if request.target == "/container":
            name = "container." + request.headers.get("authorization", "none").replace(" ", "-")
            return Reply(200, json.dumps(self._keys(name, "Token")).encode())
        if request.method == "PUT" and "x-aws-ec2-metadata-token-ttl-seconds" in request.headers:
            return Reply(200, b"ticket")
        if request.headers.get("x-aws-ec2-metadata-token") != "ticket":
            return Reply(401)
        keys = json.dumps(self._keys("instance", "Token")).encode()
        replies = {ROLES: Reply(200, b"worker"), ROLES + "worker": Reply(200, keys)}
        return replies.get(request.target, Reply(404))
