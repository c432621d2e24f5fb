from django.urls import path

from openclaw_site.openai_api import views

urlpatterns = [
    path("models", views.get_models),
    path("models/<str:name>", views.get_models),
    path("chat/completions", views.create_chat_completion),
    path("<path:rest>", views.handle_unknown_path),
]
