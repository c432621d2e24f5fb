"""Error responses in OpenAI's format."""

from typing import Any

from django.http import JsonResponse

from openclaw_site.failures import Failure

_ERROR_CODES_BY_STATUS = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


def build_error_body(failure: Failure) -> dict[str, Any]:
    error_type = "invalid_request_error" if failure.status < 500 else "server_error"
    return {
        "error": {
            "message": failure.detail,
            "type": error_type,
            "param": None,
            "code": _ERROR_CODES_BY_STATUS.get(failure.status),
        }
    }


def build_error_response(failure: Failure) -> JsonResponse:
    headers = failure.headers | {"Access-Control-Allow-Origin": "*"}
    return JsonResponse(build_error_body(failure), status=failure.status, headers=headers)
