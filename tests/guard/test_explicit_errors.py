import asyncio
import inspect

import pytest

import otel_promises as promises


def wrapped(result, **options):
    def get_stock(item="oak shelf"):
        if isinstance(result, BaseException):
            raise result
        return result

    return promises.explicit_errors(**options)(get_stock)


@pytest.mark.parametrize(
    "result", [KeyError("oak"), "Error: item not found", {"error": "timeout"}, None, "", " ", [], {}]
)
def test_a_failure_becomes_an_error_that_says_what_to_do(result):
    (said,) = wrapped(result)().values()
    assert said.startswith("get_stock ")
    assert "not zero. Check the arguments" in said


@pytest.mark.parametrize("result", [0, 0.0, "0", False, {"in_stock": 0}, {"items": []}, {"error": None, "n": 1}, "14"])
def test_data_passes_as_the_same_object(result):
    assert wrapped(result)() is result


@pytest.mark.parametrize(
    "result", ["Timeout is 30 seconds", {"id": 77, "amount": 40, "status": "failed", "error": "expired"}]
)
def test_data_that_only_resembles_an_error_passes(result):
    assert wrapped(result)() is result


def test_the_hint_is_the_users_and_a_credential_is_not_shown_to_the_model():
    said = wrapped(OSError("postgres://app:hunter22@db refused"), hint="Try the singular.")()["error"]
    assert said.endswith("Try the singular.")
    assert "hunter22" not in said


def test_an_empty_result_passes_for_a_write_or_where_allowed():
    @promises.explicit_errors
    def delete_order(order_id): ...

    assert (delete_order(7), wrapped([], allow_empty=True)()) == (None, [])


@pytest.mark.parametrize(
    "signal", [KeyboardInterrupt(), asyncio.CancelledError(), type("ModelRetry", (Exception,), {})()]
)
def test_what_steers_a_run_is_still_raised(signal):
    with pytest.raises(type(signal)):
        wrapped(signal)()


def test_an_async_tool_keeps_its_signature_and_a_generator_is_refused():
    @promises.explicit_errors
    async def get_price(item: str):
        raise TimeoutError("no reply")

    assert "TimeoutError: no reply" in asyncio.run(get_price("oak"))["error"]
    assert list(inspect.signature(get_price).parameters) == ["item"]
    with pytest.raises(TypeError, match="generator"):
        promises.explicit_errors(lambda: (yield))
