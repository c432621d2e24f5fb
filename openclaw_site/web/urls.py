from django.urls import path

from openclaw_site.web import (
    account,
    activity,
    chat,
    connect,
    facts,
    forget,
    history,
    items,
    sign_in,
    spaces,
    tokens,
    transfer,
)
from openclaw_site.web.pages import create_dispatch_view

urlpatterns = [
    path("", create_dispatch_view(get=chat.show_chat_page, post=chat.send_message), name="chat"),
    path("used", create_dispatch_view(get=chat.show_used_memories), name="used"),
    path(
        "sign-in",
        create_dispatch_view(get=sign_in.show_sign_in_page, post=sign_in.sign_in_with_password, public=True),
        name="sign-in",
    ),
    path(
        "sign-in/<str:code>",
        create_dispatch_view(get=sign_in.show_link_page, post=sign_in.sign_in_with_link, public=True),
    ),
    path("sign-out", create_dispatch_view(post=sign_in.sign_out_user, public=True), name="sign-out"),
    path(
        "welcome/<str:code>",
        create_dispatch_view(get=sign_in.show_first_run_page, post=sign_in.create_first_administrator, public=True),
    ),
    path(
        "join/<str:code>",
        create_dispatch_view(get=sign_in.show_invitation_page, post=sign_in.accept_invitation, public=True),
        name="join",
    ),
    path("facts", create_dispatch_view(get=facts.show_facts_page, post=facts.add_fact), name="facts"),
    path("facts/<uuid:fact_id>", create_dispatch_view(get=facts.show_fact_page, post=facts.update_fact), name="fact"),
    path(
        "facts/<uuid:fact_id>/restore/<int:version>",
        create_dispatch_view(post=facts.restore_fact_version),
        name="restore",
    ),
    *(
        path(tab, create_dispatch_view(get=history.show_history_page), {"tab": tab}, name=tab)
        for tab in ("history", "passages", "archive")
    ),
    path("search", create_dispatch_view(post=history.search_memories), name="search"),
    path(
        "passages/<uuid:chunk_id>",
        create_dispatch_view(get=history.show_chunk_page, post=history.update_chunk),
        name="chunk",
    ),
    *(
        path(
            f"{prefix}/<uuid:item_id>/{view.__name__}",
            create_dispatch_view(post=view),
            {"kind": kind},
            name=f"{view.__name__}-{kind}",
        )
        for prefix, kind in (("facts", "fact"), ("passages", "chunk"))
        for view in (items.share, items.report)
    ),
    path("forget", create_dispatch_view(get=forget.show_forget_page, post=forget.preview_erasure), name="forget"),
    path("forget/<uuid:preview_id>", create_dispatch_view(post=forget.confirm_erasure), name="confirm"),
    path("spaces", create_dispatch_view(get=spaces.show_spaces_page, post=spaces.create_space), name="spaces"),
    path(
        "spaces/<uuid:space_id>",
        create_dispatch_view(get=spaces.show_space_page, post=spaces.update_space),
        name="space",
    ),
    path("spaces/<uuid:space_id>/delete", create_dispatch_view(post=spaces.delete_space), name="delete-space"),
    path("spaces/<uuid:space_id>/invitations", create_dispatch_view(post=spaces.create_invitation), name="invite"),
    path(
        "spaces/<uuid:space_id>/invitations/<uuid:invitation_id>",
        create_dispatch_view(post=spaces.revoke_invitation),
        name="withdraw",
    ),
    path(
        "spaces/<uuid:space_id>/members/<username:username>",
        create_dispatch_view(post=spaces.set_member_role),
        name="set-role",
    ),
    path(
        "spaces/<uuid:space_id>/members/<username:username>/remove",
        create_dispatch_view(post=spaces.remove_member),
        name="remove",
    ),
    path(
        "settings", create_dispatch_view(get=account.show_settings_page, post=account.update_settings), name="settings"
    ),
    path("settings/password", create_dispatch_view(post=account.set_password), name="password"),
    path("settings/delete", create_dispatch_view(post=account.delete_account), name="delete-account"),
    path("tokens", create_dispatch_view(get=tokens.show_tokens_page, post=tokens.create_token), name="tokens"),
    path("tokens/<uuid:token_id>/revoke", create_dispatch_view(post=tokens.revoke_token), name="revoke"),
    path("connect", create_dispatch_view(get=connect.show_connect_page, post=connect.add_token), name="connect"),
    path("connect/gateway", create_dispatch_view(post=connect.add_gateway), name="add-gateway"),
    path("connect/<uuid:gateway_id>/unlink", create_dispatch_view(post=connect.unlink_gateway), name="unlink"),
    path("imports", create_dispatch_view(get=transfer.show_imports_page, post=transfer.start_import), name="imports"),
    path("imports/<uuid:import_id>/cancel", create_dispatch_view(post=transfer.cancel_import), name="cancel-import"),
    path("imports/<uuid:import_id>/undo", create_dispatch_view(post=transfer.undo_import), name="undo-import"),
    path("imports/<uuid:import_id>/extract", create_dispatch_view(post=transfer.start_fact_extraction), name="extract"),
    path("export", create_dispatch_view(get=transfer.download_export), name="export"),
    path("files", create_dispatch_view(get=transfer.show_files_page, post=transfer.upload_attachment), name="files"),
    path("files/<uuid:attachment_id>", create_dispatch_view(get=transfer.get_attachment_status)),
    path("files/<uuid:attachment_id>/content", create_dispatch_view(get=transfer.download_attachment), name="original"),
    path("files/<uuid:attachment_id>/erase", create_dispatch_view(post=transfer.erase_attachment), name="erase-file"),
    path("activity", create_dispatch_view(get=activity.show_activity_page), name="activity"),
    path("jobs/<uuid:job_id>/retry", create_dispatch_view(post=activity.retry_job), name="retry"),
    path("secrets/<uuid:secret_id>/release", create_dispatch_view(post=activity.release_secret), name="release-secret"),
    path("secrets/<uuid:secret_id>/erase", create_dispatch_view(post=activity.erase_secret), name="erase-secret"),
]
