from django.urls import path

from openclaw_site.api import chat, chunks, facts, forget, jobs, me, messages, recall, secrets, sessions, spaces, tokens

urlpatterns = [
    path("me", me.Me.as_view()),
    path("messages", messages.Messages.as_view()),
    path("recall", recall.Recall.as_view()),
    path("context", chat.Context.as_view()),
    path("chat", chat.Chat.as_view()),
    path("sessions", sessions.Sessions.as_view()),
    path("sessions/<path:session>/messages", sessions.SessionMessages.as_view()),
    path("sessions/<path:session>", sessions.Session.as_view()),
    path("facts", facts.Facts.as_view()),
    path("facts/<uuid:fact_id>", facts.OneFact.as_view()),
    path("facts/<uuid:fact_id>/versions", facts.Versions.as_view()),
    path("facts/<uuid:fact_id>/restore", facts.Restore.as_view()),
    path("chunks", chunks.Chunks.as_view()),
    path("chunks/<uuid:chunk_id>", chunks.Chunk.as_view()),
    path("secrets", secrets.Secrets.as_view()),
    path("secrets/<uuid:secret_id>", secrets.Secret.as_view()),
    path("secrets/<uuid:secret_id>/release", secrets.Release.as_view()),
    path("forget", forget.Forget.as_view()),
    path("forget/<uuid:preview_id>/confirm", forget.Confirm.as_view()),
    path("spaces/<uuid:space_id>", spaces.Space.as_view()),
    path("audit", me.Audit.as_view()),
    path("jobs", jobs.Jobs.as_view()),
    path("jobs/<uuid:job_id>/retry", jobs.Retry.as_view()),
    path("tokens", tokens.Tokens.as_view()),
    path("tokens/<uuid:token_id>", tokens.Token.as_view()),
]
