from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.http.request import split_domain_port
from django.utils.functional import lazy

from accounts import master_key
from openclaw_site import config, pooling

CONFIG = config.load_config()
_SITE_DIR = Path(__file__).parent

CACHE_DIR = CONFIG.cache_dir
MASTER_KEY_FILE, MASTER_KEY, MASTER_PASSPHRASE = CONFIG.master_key_file, CONFIG.master_key, CONFIG.master_passphrase
BACKUP_DIR = CONFIG.backup_dir or CONFIG.data_dir / "backups"
BACKUP_EVERY_HOURS, BACKUP_KEEP_DAYS = CONFIG.backup_every_hours, CONFIG.backup_keep_days
BROKER_URL = CONFIG.broker_url
LLM_URL, LLM_KEY, LLM_MODEL = CONFIG.llm_url, CONFIG.llm_key, CONFIG.llm_model
LLM_TIMEOUT = CONFIG.llm_timeout
MEMORY_MODEL, VISION_MODEL = CONFIG.memory_model, CONFIG.vision_model
MODEL_WINDOW = CONFIG.model_window
EMBEDDING_URL, EMBEDDING_KEY, EMBEDDING_MODEL = (
    CONFIG.embedding_url,
    CONFIG.embedding_key,
    CONFIG.embedding_model,
)
CONTEXT_FACTS = CONFIG.context_facts
RECALL_GATE, RERANK = CONFIG.recall_gate, CONFIG.rerank
INDEX_CACHE_MB = CONFIG.index_cache_mb
MERGE_EVERY_HOURS, MERGE_WITHIN_DAYS = CONFIG.merge_every_hours, CONFIG.merge_within_days
MERGE_SIMILARITY = CONFIG.merge_similarity
DECAY_EVERY_HOURS, DECAY_AFTER_DAYS = CONFIG.decay_every_hours, CONFIG.decay_after_days
DECAY_BELOW_USES = CONFIG.decay_below_uses
EXPIRE_EVERY_HOURS = CONFIG.expire_every_hours
MODERATE_PRIVATE, FLAGGED_WORDS = CONFIG.moderate_private, CONFIG.flagged_words
RATE_LIMIT = CONFIG.rate_limit
JOB_ANNOUNCER = "workers.announcing.announce_job"

# Lazy, because on a first start the master key is created after the database.
SECRET_KEY = lazy(master_key.derive_django_secret, str)()
# django-cryptography derives a default key from this on import. Nothing uses that key: see accounts.keys.
CRYPTOGRAPHY_KEY = "unused"

DEBUG = False
# Accepting any Host header would allow DNS rebinding attacks.
_OWN_HOSTS = config.list_own_hosts() if CONFIG.host in ("0.0.0.0", "::") else [CONFIG.host, f"[{CONFIG.host}]"]
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    *(CONFIG.allowed_hosts.replace(",", " ").split() or _OWN_HOSTS),
    *([split_domain_port(urlsplit(CONFIG.public_url).netloc)[0]] if CONFIG.public_url else []),
]
CSRF_TRUSTED_ORIGINS = [CONFIG.public_address]
CSRF_FAILURE_VIEW = "openclaw_site.web.pages.handle_csrf_failure"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = CONFIG.public_address.startswith("https://")
# With a self-signed certificate, HSTS would stop users from accepting the browser's warning.
if CONFIG.public_url.startswith("https://") and not CONFIG.lan:
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(CONFIG.public_url).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^readyz$", "^metrics$"]
    SECURE_PROXY_SSL_HEADER = "HTTP_X_FORWARDED_PROTO", "https"
    SECURE_HSTS_SECONDS, SECURE_HSTS_INCLUDE_SUBDOMAINS, SECURE_HSTS_PRELOAD = 365 * 86_400, True, True
ROOT_URLCONF = "openclaw_site.urls"
APPEND_SLASH = False
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LOCALE_PATHS = [_SITE_DIR / "locale"]
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]

INSTALLED_APPS = [
    "openclaw_site",
    "accounts",
    "memory",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django_htmx",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "openclaw_site.web.middleware.create_page_middleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "DIRS": [_SITE_DIR / "web/templates", _SITE_DIR / "admin/templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["django.templatetags.i18n", "django.templatetags.static", "openclaw_site.web.filters"],
        },
    }
]
STATIC_URL = "/static/"


def _build_database_settings(url: str, **options: Any) -> dict[str, Any]:
    database: dict[str, Any] = dict(dj_database_url.parse(url or "postgresql:///openclaw"))
    return database | {"OPTIONS": {"connect_timeout": 3, **options, **database.get("OPTIONS", {})}}


# A short reconnect_timeout lets the next request reconnect immediately, rather than wait for a long backoff.
_POOL_OPTIONS = {
    "min_size": 1,
    "max_size": 20,
    "timeout": 2,
    "reconnect_timeout": 2,
    "connection_class": pooling.Connection,
}
DATABASES = {"default": _build_database_settings(CONFIG.database_url, pool=_POOL_OPTIONS)}
if CONFIG.database_owner_url:
    DATABASES["owner"] = _build_database_settings(CONFIG.database_owner_url)

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "UserAttributeSimilarity")
]
LOGIN_URL = "sign-in"
PASSWORD_RESET_TIMEOUT = 24 * 3600

MAX_REQUEST_BYTES = 20 * 2**20
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_REQUEST_BYTES
# A preview has a field for each of up to 1,000 matches.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 2100
# Django's own handlers write unencrypted temporary files.
FILE_UPLOAD_HANDLERS = ["openclaw_site.uploads.EncryptingUploadHandler"]
DATA_UPLOAD_MAX_NUMBER_FILES = 1

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "openclaw_site.api.authentication.BearerToken",
        "openclaw_site.api.authentication.CookieAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["openclaw_site.api.authentication.HasActor"],
    "DEFAULT_PARSER_CLASSES": ["openclaw_site.api.encoding.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["openclaw_site.api.encoding.JsonRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "openclaw_site.api.encoding.AlwaysJson",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "openclaw_site.api.problems.handle_exception",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "OpenClaw Memory",
    "DESCRIPTION": "Three layers of memory for each user: the recent conversation, facts and searchable history.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "POSTPROCESSING_HOOKS": [],
    # True would mark a pydantic class as partial permanently, and rename it in every later schema.
    "COMPONENT_SPLIT_PATCH": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    # Swagger UI would otherwise send the schema's URL to an online validator.
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None, "deepLinking": True},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "openclaw_site.logs.RedactingJsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "openclaw_site.requests": {"level": "INFO" if CONFIG.log_requests else "WARNING"},
    },
}
