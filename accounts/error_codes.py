"""The catalogue of errors: each member's name is a code, and its value is a translatable `str.format` template.

Jobs, imports and attachments store codes and parameter names, so renaming either needs a data migration.
"""

from enum import Enum, unique


def gettext_noop(template: str) -> str:
    """Marks `template` for extraction. Django's function needs settings, which the file reader process lacks."""
    return template


@unique
class ErrorCode(Enum):
    # These three only arrange their parameters, so they have no translation.
    VALIDATION_FAILED = "{reason}"
    INVALID_ITEM = "{location}: {cause}"
    UNUSABLE_RESPONSE = "{cause} {response}"

    ADMINISTRATOR_REQUIRED = gettext_noop("Only an administrator can do that.")
    ALREADY_A_MEMBER = gettext_noop("You are already in this space.")
    ALREADY_IN_SPACE = gettext_noop("It is in that space already.")
    AMBIGUOUS_MEM0_USER = gettext_noop(
        "It holds the memories of several user_ids, and none is your username. Export one user's."
    )
    ATTACHMENT_OFF_THE_RECORD = gettext_noop("A file cannot be attached off the record.")
    AUTHOR_REQUIRED = gettext_noop("Only the person who contributed this can change it.")
    BACKUP_DAMAGED = gettext_noop("The backup is truncated or damaged.")
    BACKUP_KEY_MISMATCH = gettext_noop("The master key in {location} is not the one that this backup was made with.")
    BACKUP_ROW_COUNT_MISMATCH = gettext_noop("The backup holds {expected} rows of {table}, but {loaded} were loaded.")
    BACKUP_STALE = gettext_noop("No automatic backup has been made for {hours} hours. Check the disk and the log.")
    BACKUP_TOO_NEW = gettext_noop("This backup is from a newer release. Upgrade to restore it.")
    BODY_NOT_AN_OBJECT = gettext_noop("The body must be a JSON object.")
    CHAT_MODEL_NAME = gettext_noop("chat model")
    CHUNK_EMPTY = gettext_noop("text: must hold words. To remove a chunk, delete it.")
    CHUNK_NOT_FOUND = gettext_noop("No such chunk.")
    CHUNK_TOO_LONG = gettext_noop("text: a chunk holds at most {limit} tokens.")
    CONFIRMATION_REQUIRED = gettext_noop("Type your name to confirm.")
    CONTENT_BLOCKED = gettext_noop("A moderator has quarantined or erased these words in this space.")
    CONTEXT_OVERFLOW = gettext_noop(
        "The prompt is too long for the {server}. Set OPENCLAW_MODEL_WINDOW to its context window."
    )
    CONVERSATION_MAPPING_MISSING = gettext_noop("It has no mapping of messages.")
    DATABASE_UNAVAILABLE = gettext_noop("The database is unavailable. Try again shortly.")
    EMBEDDER_NAME = gettext_noop("embedder")
    EMBEDDER_NOT_DOWNLOADED = gettext_noop(
        "The built-in embedder has not been downloaded. Restart with access to huggingface.co."
    )
    EXPIRY_IN_PAST = gettext_noop("expires_at: must be in the future.")
    EXPORTED_FILE_TOO_LARGE = gettext_noop("Its file is larger than the limit.")
    EXPORT_INCOMPLETE = gettext_noop("The export lacks {name}.")
    EXPORT_TOO_NEW = gettext_noop("This export is from a newer release. Upgrade to import it.")
    FACT_NOT_CURRENT = gettext_noop("This fact no longer holds.")
    FACT_NOT_FOUND = gettext_noop("No such fact.")
    FILE_EMPTY = gettext_noop("The file is empty.")
    FILE_NOT_FOUND = gettext_noop("No such file.")
    FILE_NOT_SHAREABLE = gettext_noop("To share a file, upload it to that space.")
    FILE_PARTLY_ERASED = gettext_noop("Part of it was forgotten while it was being read, so the rest was not read.")
    FILE_TOO_LARGE = gettext_noop("The file is larger than the limit of {limit:,} MB.")
    FILE_TRUNCATED_IN_PROMPT = gettext_noop("Only part of the file {name} was given to the model.")
    FILE_TYPE_MISMATCH = gettext_noop("It is named {suffix} but is not such a file. It may be damaged.")
    FILE_TYPE_UNSUPPORTED = gettext_noop(
        "This type of file is not read. Send text, Markdown, CSV, HTML, PDF, Word, PNG, JPEG, WebP or HEIC."
    )
    FILE_UNREADABLE = gettext_noop(
        "The file could not be read. It is damaged, or needs more than the limit of 4 GB of memory."
    )
    FLAG_CLOSED = gettext_noop("This flag is closed.")
    GATEWAY_NOT_FOUND = gettext_noop("No such gateway.")
    GATEWAY_USER_NOT_LINKED = gettext_noop(
        "This call names no user who is linked to this gateway token. An administrator can link one."
    )
    IDENTITY_ALREADY_LINKED = gettext_noop("That id or address is linked already.")
    IMAGE_DAMAGED = gettext_noop("The picture is truncated or damaged.")
    IMPORT_FORMAT_UNSUPPORTED = gettext_noop(
        "This format is not recognised. Send a ChatGPT, Claude or mem0 export, Markdown notes, JSON Lines of "
        "messages, or an export from OpenClaw Memory."
    )
    IMPORT_NOT_EXTRACTABLE = gettext_noop("The model can be run once, on an import that is done.")
    IMPORT_NOT_FOUND = gettext_noop("No such import.")
    INSTALLATION_NOT_EMPTY = gettext_noop("This installation has users. Restore into an empty one.")
    INTERNAL_JOB_ERROR = gettext_noop("An internal error ({exception}). The server's log has its trace.")
    INVALID_CURSOR = gettext_noop("cursor: not one that this list gave.")
    INVALID_ENCODING = gettext_noop("It is truncated, or mixes text encodings. Save it as UTF-8.")
    INVALID_FORWARDED_JWT = gettext_noop("The forwarded JWT has expired, or is not signed with the gateway token.")
    INVALID_IMPORT_FIELD = gettext_noop("A field is missing or has the wrong type.")
    INVALID_IMPORT_TIME = gettext_noop("Its time is not an ISO 8601 time, such as 2026-03-10T09:30:00+08:00.")
    INVALID_JSON = gettext_noop("The body is not valid JSON in UTF-8: {cause}.")
    INVALID_LANGUAGE = gettext_noop("language: not one that the pages are written in.")
    INVALID_TIMEZONE = gettext_noop("timezone: not a time zone. Use a name such as Asia/Shanghai or Europe/London.")
    INVALID_USERNAME = gettext_noop("A name needs a letter or a digit.")
    INVALID_VECTORS = gettext_noop("The embedder sent vectors that cannot be used.")
    INVITATION_EXPIRED = gettext_noop("This invitation has been used or has expired.")
    INVITATION_NOT_FOUND = gettext_noop("No such invitation.")
    ITEM_CONTAINS_SECRET = gettext_noop("It holds a password or key, so it is never shown.")
    ITEM_NOT_FOUND = gettext_noop("No such fact or chunk.")
    JOB_DATABASE_UNAVAILABLE = gettext_noop("The database was unavailable.")
    JOB_NOT_FOUND = gettext_noop("No such job.")
    JSON_ITEM_TOO_LONG = gettext_noop("Item {number} is longer than the limit of {limit} MB, or is not valid JSON.")
    JSON_MALFORMED = gettext_noop("{subject} is truncated or is not valid JSON.")
    JSON_NESTED_TOO_DEEP = gettext_noop("{subject} is nested deeper than the limit of about 900 levels.")
    LAST_OWNER = gettext_noop("The last owner of a shared space must hand it over or delete it first.")
    LINE_TOO_LONG = gettext_noop("Line {number} is longer than the limit of {limit} MB.")
    MALFORMED_FORM = gettext_noop("The form is cut short or malformed, or holds more than one file.")
    MARKDOWN_TOO_LARGE = gettext_noop("It is longer than the limit of {limit} MB for Markdown.")
    MASTER_KEY_CHANGED = gettext_noop("The master key has been changed, and this process lacks the new one.")
    MEMBER_NOT_FOUND = gettext_noop("No such member.")
    MEMORY_MODEL_NOT_CONFIGURED = gettext_noop("No model is set for memory's own work.")
    MEMORY_PAUSED = gettext_noop("Memory is paused, so the file was not stored.")
    MESSAGE_CHANGED = gettext_noop("A message changed meanwhile, so nothing was erased. Ask again.")
    MESSAGE_TOO_LARGE = gettext_noop("messages: one is longer than the limit of 1 MB.")
    MESSAGE_TRUNCATED_IN_PROMPT = gettext_noop("The message is too long for the model, so its middle was left out.")
    MODEL_ANSWER_EMPTY = gettext_noop("The chat model's answer was empty.")
    MODEL_ANSWER_NOT_JSON = gettext_noop("The chat model's answer was not the JSON that was asked for.")
    MODEL_ANSWER_TRUNCATED = gettext_noop("The chat model's answer was cut off.")
    MODEL_CALL_LIMIT_TOO_LOW = gettext_noop("It needs about {call_count} calls, which is more than you allowed.")
    MODEL_NOT_CONFIGURED = gettext_noop(
        "No chat model is set. Connect one at /admin/model/, or set OPENCLAW_LLM_URL and OPENCLAW_LLM_MODEL."
    )
    MODEL_NOT_FOUND = gettext_noop("No such model.")
    MODEL_QUOTA_EXCEEDED = gettext_noop("Your model quota for today is used up. It starts again at midnight UTC.")
    MODEL_REPLY_EMPTY = gettext_noop("The chat model's reply was empty.")
    MODEL_REPLY_TRUNCATED = gettext_noop("The chat model's reply was cut off.")
    MODEL_SET_BY_ENVIRONMENT = gettext_noop("The model is set by OPENCLAW_LLM_URL, which wins. Change it there.")
    MODERATOR_REQUIRED = gettext_noop("Only a moderator can do that.")
    NOT_A_BACKUP = gettext_noop("This is not a backup, or is one from a newer release.")
    NO_EARLIER_VERSION = gettext_noop("This fact has no earlier version.")
    OFFICE_FILE_UNSUPPORTED = gettext_noop(
        "This is an old Office file, or one with a password. Save it as .docx, without one."
    )
    ORIGINAL_ERASED = gettext_noop("The original is gone, because some of its words were forgotten.")
    OUTPUT_FILE_EXISTS = gettext_noop("{path} exists and was not written by this command. Choose another name.")
    OUTPUT_IS_MASTER_KEY = gettext_noop("{path} is the master key's path. Choose another name.")
    OUTPUT_NOT_A_FILE = gettext_noop("{path} is not a regular file in a directory that exists.")
    OWNER_REQUIRED = gettext_noop("Only an owner of this space can do that.")
    PAGE_TIMEOUT = gettext_noop("One page took longer to read than the limit of {limit} seconds.")
    PDF_DAMAGED = gettext_noop("The PDF is truncated or damaged.")
    PDF_ENCRYPTED = gettext_noop("The PDF is encrypted. Save a copy without its password.")
    PREVIEW_NOT_FOUND = gettext_noop("No such preview. One lasts an hour.")
    PROMPT_TOO_LONG = gettext_noop(
        "The instructions and the last turn need about {token_count:,} tokens, and the model's context window is "
        "{window_size:,}."
    )
    QUERY_OR_PREVIEW_REQUIRED = gettext_noop("Give a query to preview, or a preview_id to confirm.")
    RATE_LIMIT_EXCEEDED = gettext_noop("You are over the rate limit of requests a minute.")
    REASON_REQUIRED = gettext_noop("Give a reason. The person who said it will see it.")
    REQUEST_TOO_LARGE = gettext_noop("The request is larger than the limit of {limit} MB.")
    SECRET_NOT_FOUND = gettext_noop("No such secret.")
    SELF_DEMOTION = gettext_noop("Ask another administrator to suspend you or to take this role away.")
    SERVER_ERROR_STATUS = gettext_noop("The {server} answered {status}.")
    SERVER_KEY_REJECTED = gettext_noop("The {server} answered {status}. Check its key ({setting}_KEY).")
    SERVER_OUT_OF_CREDIT = gettext_noop("The {server} reports that its account has no credit left.")
    SERVER_OVERLOADED = gettext_noop("The server is overloaded. Try again shortly.")
    SERVER_REJECTED_REQUEST = gettext_noop("The {server} refused the request ({status}).")
    SERVER_RESPONSE_MALFORMED = gettext_noop("The {server} sent something that is not an OpenAI-style answer.")
    SERVER_ROUTE_NOT_FOUND = gettext_noop(
        "The {server} answered {status}. Check the model's name ({setting}_MODEL) and the address ({setting}_URL),"
        " which usually ends in /v1."
    )
    SERVER_TIMEOUT = gettext_noop("The {server} did not answer in time.")
    SERVER_UNREACHABLE = gettext_noop("The {server} could not be reached. Check its address ({setting}_URL).")
    SESSION_NOT_FOUND = gettext_noop("No such session.")
    SIGN_IN_FAILED = gettext_noop(
        "The name or password is wrong. After {attempt_limit} wrong tries, an account is locked for {minutes} minutes."
    )
    SIGN_IN_LINK_EXPIRED = gettext_noop("This link has been used or has expired.")
    SPACE_IS_PRIVATE = gettext_noop("Your private space is yours alone. Create a space to share.")
    SPACE_KEYS_CHANGED = gettext_noop("This space's keys were changed meanwhile. Try again.")
    SPACE_NOT_FOUND = gettext_noop("No such space.")
    SPACE_READ_ONLY = gettext_noop("You can read this space but not change it.")
    STORAGE_QUOTA_EXCEEDED = gettext_noop(
        "Your storage quota is used up. Forget something, or ask an administrator for more."
    )
    TAKE_REQUIRES_AUTHOR = gettext_noop("Only the person who is leaving can take their contributions along.")
    TOKEN_IDENTITY_MISMATCH = gettext_noop(
        "This token holds one person's memory, and the app has used it for someone else. For an app with several "
        "users, an administrator makes a gateway token at /admin/gateways/ and links each user to it."
    )
    TOKEN_LIMITED_TO_SPACE = gettext_noop("This token is limited to one space.")
    TOKEN_MISSING = gettext_noop("Send a token as: Authorization: Bearer TOKEN")
    TOKEN_NOT_FOUND = gettext_noop("No such token.")
    TOKEN_READ_ONLY = gettext_noop("This token is read-only.")
    TOKEN_UNKNOWN = gettext_noop("This token is unknown or has been revoked.")
    TOO_MANY_CHARACTERS = gettext_noop("It has more than the limit of {limit:,} characters.")
    TOO_MANY_IMPORTS = gettext_noop("You have 20 imports waiting, which is the limit.")
    TOO_MANY_INVITATIONS = gettext_noop("This space has {limit} open invitations, which is the limit.")
    TOO_MANY_PAGES = gettext_noop("It has more than the limit of {limit:,} pages.")
    TOO_MANY_PIXELS = gettext_noop("It has more than the limit of {limit} megapixels.")
    TOO_MANY_REPORTS = gettext_noop("You have {limit} reports waiting, which is the limit.")
    TOO_MANY_SECRETS = gettext_noop("A message holds more than {limit} passwords, keys or card numbers.")
    TOO_MANY_SPACES = gettext_noop("You are in {limit} spaces, which is the limit. Leave one first.")
    TOO_MANY_TOKENS = gettext_noop("You have {limit} tokens, which is the limit. Revoke one first.")
    UNKNOWN_IMPORT_RECORD = gettext_noop("It is not a conversation, a message or a memory.")
    UNKNOWN_PREVIEW_MATCH = gettext_noop("keep: {match_id} is not one of this preview's matches. Nothing was erased.")
    UPLOAD_MISSING = gettext_noop("file: send one, as multipart/form-data.")
    USERNAME_TAKEN = gettext_noop("A user with that name already exists.")
    USER_NOT_FOUND = gettext_noop("No such user.")
    VALIDITY_IN_FUTURE = gettext_noop("valid_from: must not be in the future.")
    VALIDITY_PERIOD_EMPTY = gettext_noop("valid_to: must be after valid_from, which is now unless it is given.")
    VERSION_NOT_FOUND = gettext_noop("No such version.")
    WORKER_STOPPED = gettext_noop("The worker stopped before it finished.")
    WRONG_PASSWORD = gettext_noop("The current password is wrong.")
    ZIP_COMPRESSION_UNSUPPORTED = gettext_noop("The ZIP is compressed in a way other than Deflate.")
    ZIP_DAMAGED = gettext_noop("The ZIP is truncated or damaged.")
    ZIP_ENCRYPTED = gettext_noop("The ZIP is encrypted. Make it again without a password.")
    ZIP_NESTED_TOO_DEEP = gettext_noop("ZIPs are nested deeper than the limit of {limit}.")
    ZIP_RATIO_TOO_HIGH = gettext_noop("It unpacks to more than the limit of {limit} times its size.")
    ZIP_TOO_LARGE = gettext_noop("It unpacks to more than the limit of {limit:,} MB.")
    ZIP_TOO_MANY_ENTRIES = gettext_noop("The ZIP has more than the limit of {limit:,} entries.")
