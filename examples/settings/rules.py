from otel_promises import Fault, rule


@rule
def needs_approval(run):
    for call in run.calls:
        is_large = call.tool == "place_order" and call.arguments["quantity"] > 5
        if is_large and not run.results("get_approval", before=call.step):
            yield Fault(call, "An order of more than 5 needs approval first.")
