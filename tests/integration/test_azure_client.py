"""A user's agent on the SDK's Azure client."""

from tests.project import KEY, sums
from tests.server import Server

AZURE = """
import os, openai
client = openai.AzureOpenAI()

def solve(question, model):
    assert not {"azure-secret", "token-secret"} & set(os.environ.values())
    messages = [{"role": "user", "content": question}]
    client.chat.completions.create(model=model, messages=messages)
    openai.responses.create(model=model, input=messages)
    return client.responses.create(model=model, input=question).output_text
"""


def test_an_azure_client_from_the_environment_goes_through_the_harness(project, server, monkeypatch):
    project.file("mine.py", AZURE)
    project.write(sums(1), tables='[agent]\nfunction = "mine:solve"')
    with Server() as azure:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", azure.url)
        monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-secret")
        monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "token-secret")
        project.run("record")
        assert azure.requests == []
    assert [headers["authorization"] for headers in server.headers] == [f"Bearer {KEY}"] * 3
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT")
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    project.run("replay")
    assert (project.column("turns"), len(server.requests)) == ([3], 3)
