#!/usr/bin/env python3
"""Checks `divkv serve` with LangChain and LiteLLM: streams, structured output, and a tool's round trip.

    scripts/check_server_clients.py --divkv ./divkv [-- SERVE FLAGS]

Needs: langchain-openai, litellm.
"""

import os
from importlib.metadata import version
from typing import Any

from check_server import SMALL, function, parser, require, serve

QUESTION = "Get the weather in Oslo."


def check_langchain(url: str) -> None:
    import pydantic
    from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
    from langchain_openai import ChatOpenAI, OpenAI

    class GetWeather(pydantic.BaseModel):
        """Get the weather in a city."""

        city: str = pydantic.Field(description="name of the city", max_length=20)
        days: set[int] | None = pydantic.Field(default=None, max_length=1)

    class Verdict(pydantic.BaseModel):
        wet: bool

    where: dict[str, Any] = {"base_url": url, "api_key": "unused", "model": "divkv"}
    chat = ChatOpenAI(**where, max_completion_tokens=48, max_retries=0)
    alone = [SystemMessage("Greet the visitor.")]
    streamed = "".join(str(chunk.content) for chunk in chat.stream(alone))
    require(streamed == chat.invoke(alone).content, "LangChain's stream differs")
    verdict = chat.with_structured_output(Verdict).invoke("Is water wet?")
    require(isinstance(verdict, Verdict), "LangChain's structured output")

    messages: list[Any] = [HumanMessage(QUESTION)]
    made = chat.bind_tools([GetWeather], tool_choice="any").invoke(messages)
    require(made.tool_calls[0]["args"]["city"] == "Oslo", f"LangChain's call: {made}")
    messages += [made, ToolMessage("It rains.", tool_call_id=made.tool_calls[0]["id"])]
    require(chat.bind_tools([GetWeather], tool_choice="none").invoke(messages).content, "no answer")
    require(OpenAI(**where, max_tokens=4).invoke("One, two,"), "LangChain's completion")


def check_litellm(url: str) -> None:
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or importing it downloads one
    import litellm

    for provider in "openai", "hosted_vllm":
        where = {"model": f"{provider}/divkv", "api_base": url, "api_key": "-", "max_tokens": 32}
        tools = [function("get_weather", "Get the weather in a city.", city="name of the city")]
        messages: list[Any] = [{"role": "user", "content": QUESTION}]
        chunks = litellm.completion(
            **where, messages=messages, tools=tools, tool_choice="required", stream=True
        )
        made = litellm.stream_chunk_builder(list(chunks)).choices[0].message
        require("Oslo" in made.tool_calls[0].function.arguments, f"LiteLLM's call: {made}")
        result = {"role": "tool", "tool_call_id": made.tool_calls[0].id, "content": "It rains."}
        for held in made, made.model_dump():
            reply = litellm.completion(
                **where, messages=[*messages, held, result], tools=tools, tool_choice="none"
            )
            require(reply.choices[0].message.content, "LiteLLM got no answer")


def main() -> None:
    with serve(parser(__doc__, SMALL).parse_args()) as url:
        check_langchain(url + "/v1")
        check_litellm(url + "/v1")
    print(f"ok: langchain-openai {version('langchain-openai')}, litellm {version('litellm')}")


if __name__ == "__main__":
    main()
