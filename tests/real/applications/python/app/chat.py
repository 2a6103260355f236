import httpx2
from openai import OpenAI

from app.errors import AnswerInterrupted


def ask(question, show, **settings):
    messages = [{"role": "user", "content": question}]
    text, finish_reason = "", None
    try:
        with OpenAI(**settings) as client:
            for chunk in client.chat.completions.create(model="m", messages=messages, stream=True):
                text += chunk.choices[0].delta.content or ""
                finish_reason = chunk.choices[0].finish_reason
                show(text)
    except httpx2.RemoteProtocolError as error:
        raise AnswerInterrupted from error
    return finish_reason
