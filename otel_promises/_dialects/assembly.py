"""Builds a run's ordered steps from what the dialects read in its spans.

Each model call repeats the conversation so far. A step is taken from its own span if it has one, and otherwise from the
next prompt.
"""

import re
from bisect import bisect_left
from collections import Counter
from dataclasses import replace
from functools import cache

from otel_promises._dialects.reading import Message
from otel_promises._dialects.roles import PAUSE
from otel_promises._dialects.steps import StepList, StepLocation, extract_answer_text, is_answer_tool
from otel_promises._dialects.tree import Node, Tree
from otel_promises._model.run import Call, Step
from otel_promises._model.span import OWN_SCOPE

_NUMBER = re.compile(r"\d[\d.]*\d|\d")


class Assembly:
    """The steps of one run, built on construction. `step_of` maps each span to the number of its step."""

    def __init__(self, tree: Tree) -> None:
        self.steps = StepList()
        self.step_of: dict[Node, int] = {}
        # Model calls whose prompt should hold something that no other span shows.
        self.openings: set[Node] = set()
        self.paused = False
        self.pauses: list[int] = []
        self._models = tree.select("model")
        self._waiting = sorted(tree.select("tool"), key=lambda node: (node.span.end_ns, node.span.span_id))
        self._issued_at = {call.id: n for n in reversed(self._models) for m in n.reading.outputs for call in m.calls}
        self._with_models = {scope for model in self._models for scope in model.iter_scopes()}
        self._leaders = {node.scope for node in self._models}
        self._last_in_scope: dict[Node | None, int] = {}
        self._last_in_thread: dict[object, int] = {}
        self._prompts: Counter[tuple[str, str | None]] = Counter()
        self._idless: Counter[object] = Counter()
        self._said: set[str] = set()
        self._call_ids: set[str | None] = set()
        # By thread, its latest prompt, and the places in it of the messages that have to be counted each time.
        self._replayed: dict[object, tuple[list[Message], list[int]]] = {}
        # Model steps that stopped to call tools, and whose spans do not say which.
        self._calls_unrecorded: set[int] = set()

        # An agent with no model span below it was recorded by hand or ran elsewhere. Its span is all there is.
        agents = tree.select("agent")
        self._bare = {node for node in agents if node not in self._with_models or self._is_only_delegating(node)}
        self._leaders |= self._bare & {node.scope for node in self._waiting}
        events = [(node.span.start_ns, 1, node) for node in self._models]
        events += [(node.span.start_ns, 0, node) for node in agents if node in self._bare]
        events += [(node.span.end_ns, 2, node) for node in reversed(agents) if self._records_own_answer(node)]
        delegating = {
            scope for node in (*agents, *self._models) for scope in node.iter_scopes() if scope.role == "tool"
        }
        events += [
            (node.span.start_ns, 3, node) for node in self._waiting if node in delegating and node.scope in self._bare
        ]
        for time_ns, order, node in sorted(events, key=lambda event: event[:2]):
            self._emit_tools_before(time_ns, node)
            (self._open_agent, self._call_model, self._close_agent, self._open_delegation)[order](node)
        self._emit_tools(list(self._waiting))
        self._recover_lost_answers(tree)
        if not self.steps.steps and agents:
            self.step_of[agents[0]] = self.steps.add_reply(self._locate(agents[0]), Message("assistant")).number

    def _records_own_answer(self, agent: Node) -> bool:
        return agent in self._bare or agent.span.origin.scope_name == OWN_SCOPE

    def _is_only_delegating(self, agent: Node) -> bool:
        """Whether the agent was recorded by hand, and all model calls below it are its sub-agents'."""
        return agent.span.origin.scope_name == OWN_SCOPE and agent not in self._leaders

    def _locate(self, node: Node, thread: object = None) -> StepLocation:
        scopes = [node, *node.iter_scopes()] if node.role == "agent" else list(node.iter_scopes())
        depth = sum(scope in self._leaders and scope.role == "agent" for scope in scopes[1:])
        depth = max(depth, sum(scope.role == "tool" for scope in scopes))
        scope = scopes[0] if scopes else None
        if thread is None:
            last = self._last_in_scope.get(scope)
            thread = self.steps.threads[last] if last else (scope, None)
        return StepLocation(node.span.trace_id, node.span.span_id, None, node.agent, depth, thread)

    def _add_model_step(self, scope: Node | None, place: StepLocation, message: Message) -> Step:
        step = self.steps.add_reply(place, message)
        self._last_in_scope[scope] = self._last_in_thread[place.thread] = step.number
        self._said.update(((message.text or "").strip(), step.text.strip()))
        self._call_ids.update(call.id for call in message.calls if call.id)
        return step

    def _open_agent(self, node: Node) -> None:
        place = self._locate(node)
        # A sub-agent's task is a step of its own, even where it repeats the user's words.
        for message in node.reading.inputs if place.depth else ():
            del self._prompts[message.role, message.text]
        self._replay(node.reading.inputs, place, opening=True)

    def _open_delegation(self, node: Node) -> None:
        """Add the call of a delegating tool before the work that it starts, where no model span shows it."""
        call = Call(node.reading.tool or node.span.name, node.reading.arguments, node.reading.call_id)
        self._add_model_step(node.scope, self._locate(node), Message("assistant", calls=(call,)))

    def _close_agent(self, node: Node) -> None:
        answer = _get_final_reply(node)
        last = self._last_in_scope.get(node)
        if answer and not (last and answer.text and answer.text.strip() in self.steps[last].text):
            self.step_of[node] = self._add_model_step(node, self._locate(node), answer).number

    def _call_model(self, node: Node) -> None:
        reading = node.reading
        system = next((message.text for message in reading.inputs if message.role == "system"), None)
        lost_system = system is None and (node.span.dropped_attributes or not reading.inputs)
        place = self._locate(node, None if lost_system else (node.scope, system))
        previous = self._last_in_thread.get(place.thread)
        if previous is None or (not self.steps[previous].calls and self.steps[previous].content == "whole"):
            self.openings.add(node)
        self._replay(reading.inputs, place, opening=node in self.openings)
        if previous is None and not reading.inputs:
            self._replay(_find_enclosing_input(node) or [Message("user")], place, opening=True)
        # A client that calls the functions itself has one span for the whole exchange, with the tools inside it.
        self._emit_tools(
            [tool for tool in self._waiting if tool.parent is node and not any(m.calls for m in reading.outputs)]
        )
        if node.error and not reading.outputs:
            return

        said = Message("assistant")
        for message in reading.outputs:
            if message.role == "tool":  # a tool that the provider ran in the middle of its reply
                if said.calls:
                    self._add_model_step(node.scope, place, said)
                    said = Message("assistant")
                self.steps.add_result(place, message)
            elif message.role == "summary":
                self._add_summary(place, message)
            elif message.role in ("assistant", "context"):
                texts = [text for text in (said.text, message.text) if text is not None]
                said.text, said.calls = "\n".join(texts) if texts else None, said.calls + message.calls
                said.cut, said.opaque = said.cut or message.cut, said.opaque or message.opaque
        self.step_of[node] = self._add_model_step(node.scope, place, said).number
        if not said.calls and (reading.finish_reason or "").lower().startswith("tool"):
            self._calls_unrecorded.add(self.step_of[node])

    def _add_summary(self, place: StepLocation, message: Message) -> None:
        if (text := (message.text or "").strip()) not in self._said:
            self._said.add(text)
            self.steps.add_summary(place, message)

    def _replay(self, messages: list[Message], place: StepLocation, *, opening: bool) -> None:
        """Add whatever in a prompt is not a step yet."""
        prompts: Counter[tuple[str, str | None]] = Counter()
        last_reply = next((n for n in reversed(range(len(messages))) if messages[n].role == "assistant"), -1)
        positions = self._select_positions(messages, place.thread, last_reply)
        last_mention = {messages[position].call_id: position for position in positions}
        idless = 0
        for position in positions:
            message = messages[position]
            if message.role == "assistant":
                self._replay_reply(message, place, is_latest=position == last_reply)
            elif message.role == "tool" and message.call_id:
                self._replay_result(message, place, is_latest=last_mention[message.call_id] == position)
            elif message.role == "tool":
                if (idless := idless + 1) > self._idless[place.thread]:
                    self._idless[place.thread] = idless
                    self._replay_idless_result(message, place)
            elif message.role == "summary":
                self._add_summary(replace(place, inherited=True), message)
            elif message.role == "context":
                if message.text and self.steps.find_last_model_step() is None:
                    self.steps.add_prompt(place, message)
            elif opening or not (message.cut or message.text is None):
                prompts[key := (message.role, message.text)] += 1
                if prompts[key] > self._prompts[key]:
                    self._prompts[key] = prompts[key]
                    self.steps.add_prompt(place, message)

    def _select_positions(self, messages: list[Message], thread: object, last_reply: int) -> list[int]:
        """Return the positions to replay, without the replies and results that the thread's last prompt had."""
        earlier, counted = self._replayed.get(thread, ([], []))
        known = min(len(earlier), max(last_reply, 0)) if messages[: len(earlier)] == earlier else 0
        positions = [*counted[: bisect_left(counted, known)], *range(known, len(messages))]
        counted = [
            n for n in positions if (m := messages[n]).role != "assistant" and not (m.role == "tool" and m.call_id)
        ]
        self._replayed[thread] = messages, counted
        return positions

    def _replay_reply(self, message: Message, place: StepLocation, *, is_latest: bool) -> None:
        ids = {call.id for call in message.calls if call.id}
        text = (message.text or "").strip()
        previous = self._last_in_thread.get(place.thread)
        if ids & self._call_ids or (not ids and (text in self._said or (message.cut and previous))):
            self._said.add(text)
            if previous and is_latest and ids & {call.id for call in self.steps[previous].calls}:
                self.steps.complete(previous, replace(message, text=text))
        elif previous and is_latest and self.steps[previous].content != "whole" and not self.steps[previous].inherited:
            known = self.steps[previous].calls
            self.steps.complete(previous, replace(message, text=text))
            for call in message.calls[len(known) :]:
                self.steps.attach_call(previous, call)
            # Results already taken from tool spans with no id must not be taken again under these ids.
            self.steps.spoken_ids.update(call.id for call in message.calls[: len(known)])
            self._call_ids.update(ids)
            self._said.add(text)
        elif previous and is_latest and self.steps.assign_call_ids(previous, message.calls):
            self._call_ids.update(ids)
            self._said.add(text)
        elif text or message.calls:
            scope = place.thread[0] if isinstance(place.thread, tuple) else None
            self._add_model_step(scope, replace(place, inherited=True), message)

    def _replay_result(self, message: Message, place: StepLocation, *, is_latest: bool) -> None:
        if not is_latest or message.call_id in self.steps.spoken_ids:
            return
        is_open = any(call.id == message.call_id for _, call in self.steps.open_calls)
        if own_spans := [node for node in self._waiting if node.reading.call_id == message.call_id and is_open]:
            self._emit_tools(own_spans[:1])
            is_open = any(call.id == message.call_id for _, call in self.steps.open_calls)
        if not is_open and (number := self.steps.answered.get(message.call_id or "")):
            self.steps.complete(number, message)
        elif is_open or not message.cut:
            entry = self.steps.find_open_call(message.call_id, message.name)
            self.steps.add_result_from_history(
                replace(place, inherited=bool(entry and self.steps[entry[0]].inherited)), message
            )

    def _replay_idless_result(self, message: Message, place: StepLocation) -> None:
        previous = self._last_in_thread.get(place.thread, 0)
        results = [step for step in self.steps.steps[previous:] if step.caller == previous]
        if results and not any(number == previous for number, _ in self.steps.open_calls):
            # Tool spans have answered already. A script around them matters only if it printed something new.
            for step in results:
                self.steps.complete(step.number, message)
            seen = " ".join(self.steps[step.number].text for step in results)
            if any(step.error for step in results) or set(_NUMBER.findall(message.text or "")) <= set(
                _NUMBER.findall(seen)
            ):
                return
        self.steps.add_result_from_history(place, message)

    def _emit_tools_before(self, time_ns: int, node: Node) -> None:
        shown = cache(lambda: {message.call_id for message in node.reading.inputs if message.call_id})
        end_ns = node.span.end_ns
        open_ids = {call.id for _, call in self.steps.open_calls}
        enclosing = set(node.iter_scopes())
        ready = []
        for tool in [tool for tool in self._waiting if tool.span.start_ns <= end_ns or tool.span.end_ns <= time_ns]:
            call_id = tool.reading.call_id
            # Clocks can be coarse, so what the prompt shows takes precedence over them.
            if call_id and call_id not in open_ids and call_id in shown():
                continue
            issuer = self._issued_at.get(call_id) if call_id and call_id not in open_ids else None
            due = tool.span.end_ns <= time_ns or call_id in shown()
            if due and tool is not node and tool not in enclosing and (issuer is None or issuer in self.step_of):
                ready.append(tool)
        self._emit_tools(ready)

    def _emit_tools(self, tools: list[Node]) -> None:
        """Results of one model step go in the order of its calls, however they finished."""
        if not tools:
            return
        positions = {call.id: (-number, n) for n, (number, call) in enumerate(self.steps.open_calls) if call.id}
        by_start = sorted(
            tools, key=lambda node: (-len(list(node.iter_scopes())), node.span.start_ns, node.span.span_id)
        )
        for node in sorted(by_start, key=lambda node: positions.get(node.reading.call_id or "", (-(10**9), 0))):
            self._waiting.remove(node)
            self._emit_tool(node)

    def _emit_tool(self, node: Node) -> None:
        reading, error, place = node.reading, node.error, self._locate(node)
        self.paused = bool(error and PAUSE.search(error))
        if self.paused:
            self.pauses.append(len(self.steps.steps))
            return
        last = self._last_in_scope.get(node.scope)
        if is_answer_tool(reading.tool):
            words = extract_answer_text(reading.arguments) or (reading.result.text if reading.result else None)
            if last and words:
                self.steps.update(last, text=words, content="whole")
            return
        message = replace(reading.result or Message("tool"), name=reading.tool)
        message.call_id = reading.call_id or message.call_id
        if not self.steps.find_open_call(message.call_id, reading.tool, reading.arguments):
            message.name = message.name or node.span.name
            call = Call(message.name, reading.arguments, message.call_id)
            if node.scope in self._bare or not self._models:
                self._add_model_step(node.scope, place, Message("assistant", calls=(call,)))
            elif last and (
                last in self._calls_unrecorded
                or self.steps[last].content != "whole"
                or call.tool in self.steps[last].text
            ):
                self.steps.attach_call(last, call)
                self._call_ids.add(call.id)
        if message.text is None and error:
            message.text = error
        self.step_of[node] = self.steps.add_result(place, message, reading.arguments, error).number

    def _recover_lost_answers(self, tree: Tree) -> None:
        """Take the last reply from an enclosing span, where the attribute limit dropped it from its own."""
        for model in self._models:
            number = self.step_of.get(model)
            if not number or number != self._last_in_scope.get(model.scope) or self.steps[number].calls:
                continue
            above = model.parent
            while above and self.steps[number].content != "whole" and above.role != "tool":
                if answer := _get_final_reply(above):
                    self.steps.complete(number, answer)
                above = above.parent


def _get_final_reply(node: Node) -> Message | None:
    last = next(reversed(node.reading.outputs), None)
    return last if last and last.role == "assistant" and last.text and not last.calls else None


def _find_enclosing_input(node: Node) -> list[Message]:
    above = node.parent
    while above and above.role != "tool":
        if above.reading.inputs:
            return above.reading.inputs
        above = above.parent
    return []
