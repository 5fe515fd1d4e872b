"""The three networks, joined to the world's types. Each has parameters of its own."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Integer, PRNGKeyArray

from rmdc.data_gen.rail import language, queries
from rmdc.data_gen.rail.algebra import NO_ROOT, Schedule, Sizes, State, Status, Tensor
from rmdc.data_gen.rail.language import INTEGER, Command, Vocabulary, Word, World
from rmdc.data_gen.rail.queries import Query
from rmdc.data_gen.rail.rectangles import Source
from rmdc.studies.rail.boundary import ParsedWorld, System
from rmdc.studies.rail.networks import (
    Compiled,
    Compiler,
    Graph,
    QueryReader,
    SoftState,
    WorldReader,
)
from rmdc.studies.rail.registry import Registry
from rmdc.studies.rail.settings import ModelSettings
from rmdc.training.task import Params


@dataclasses.dataclass(frozen=True)
class Model:
    """Hashable, so that runs of one model in one process share compiled code."""

    sizes: Sizes
    registry: Registry
    settings: ModelSettings

    @functools.partial(jax.jit, static_argnums=0)
    def init(self, key: PRNGKeyArray, source: Source, query: Query) -> Params:
        keys, (world, command) = jax.random.split(key, 3), source
        logits, reader = self._reader.init_with_output(keys[0], *self._text(world))
        parsed = ParsedWorld(decided(logits), world.names)
        return {
            "reader": reader["params"],
            "compiler": self._compiler.init(keys[1], *self._graph(parsed, command))["params"],
            "answerer": self._answerer.init(keys[2], *self._asked(parsed.state, query))["params"],
        }

    def read(self, params: Params, world: World) -> SoftState:
        return self._reader.apply({"params": params["reader"]}, *self._text(world))

    def compile(self, params: Params, parsed: ParsedWorld, command: Command) -> Compiled:
        return self._compiler.apply({"params": params["compiler"]}, *self._graph(parsed, command))

    def answer(self, params: Params, terminal: State, query: Query) -> Float[Array, "batch answer"]:
        return self._answerer.apply({"params": params["answerer"]}, *self._asked(terminal, query))

    def forward(self, params: Params, source: Source, query: Query) -> tuple[Compiled, Array]:
        """Evaluates each network once. The query reader gets the initial state, as a stand-in."""
        parsed = ParsedWorld(decided(self.read(params, source.world)), source.world.names)
        answers = self.answer(params, parsed.state, query)
        return self.compile(params, parsed, source.command), answers

    def schedule(self, compiled: Compiled) -> Schedule:
        """With a selector, the chosen skeleton replaces the opcodes of the steps."""
        chosen = Schedule(*(logits.argmax(-1) for logits in compiled.fields))
        if compiled.skeletons is None:
            return chosen
        opcodes = jnp.asarray(self.registry.opcodes)[compiled.skeletons.argmax(-1)]
        return chosen._replace(opcode=opcodes)

    def system(self, params: Params) -> System:
        params = jax.device_put(params)
        return System(*(functools.partial(f, self, params) for f in (_read, _compile, _answer)))

    def soft_state(self, state: State) -> SoftState:
        live = jnp.asarray(state.live, float)
        return SoftState(
            live,
            jax.nn.one_hot(state.types, self.sizes.types) * live[..., None],
            jax.nn.one_hot(state.values, self.sizes.values) * live[..., None],
            jnp.asarray(state.edges, float),
            jax.nn.one_hot(state.root, self.sizes.slots),
        )

    @property
    def _reader(self) -> Any:
        sizes = self.sizes
        return WorldReader(self.settings.width, sizes.types, sizes.values, sizes.relations)

    @property
    def _compiler(self) -> Any:
        return Compiler(**self.settings.as_dict(), fan_out=language.FAN_OUT)

    @property
    def _answerer(self) -> Any:
        counts = len(queries.Kind), len(Status), queries.answer_count(self.sizes)
        return QueryReader(self.settings.width, *counts)

    def _opaque(
        self, tokens: Integer[Tensor, "batch line place"], names: Integer[Tensor, "batch slot"]
    ) -> tuple[Array, Array]:
        """All names look alike, but for which slot's they equal."""
        first = Vocabulary.of(self.sizes).names
        equals = jnp.asarray(tokens[..., None] == names[:, None, None], float)
        return jax.nn.one_hot(jnp.minimum(tokens, first), first + 1), equals

    def _text(self, world: World) -> tuple[Array, Array]:
        return self._opaque(world.sentences, world.names)

    def _graph(self, parsed: ParsedWorld, command: Command) -> tuple[Graph, SoftState, Tensor]:
        graph = Graph(
            *self._opaque(command.tokens, parsed.names),
            parent=jax.nn.one_hot(command.parent, self.sizes.clauses),
            branch=jax.nn.one_hot(command.branch, 2),
            exists=jnp.asarray(command.tokens[..., 0] != Word.BLANK.value),
        )
        return graph, self.soft_state(parsed.state), self.registry.one_hot

    def _asked(self, terminal: State, query: Query) -> tuple[Any, ...]:
        return self.soft_state(terminal), terminal.status, query.kind, query[1:]


def decided(logits: SoftState) -> State:
    """The likeliest state, with nothing on the slots that are not live."""
    live = logits.live > 0
    root = jnp.where(live.any(-1), jnp.where(live, logits.root, -jnp.inf).argmax(-1), NO_ROOT)
    return State(
        live=live,
        types=(logits.types.argmax(-1) * live).astype(INTEGER),
        values=(logits.values.argmax(-1) * live).astype(INTEGER),
        edges=(logits.edges > 0) & live[:, None, :, None] & live[:, None, None, :],
        root=root.astype(INTEGER),
        status=jnp.zeros(len(live), INTEGER),
    )


@functools.partial(jax.jit, static_argnums=0)
def _read(model: Model, params: Params, world: World) -> State:
    return decided(model.read(params, world))


@functools.partial(jax.jit, static_argnums=0)
def _compile(model: Model, params: Params, parsed: ParsedWorld, command: Command) -> Schedule:
    return model.schedule(model.compile(params, parsed, command))


_answer = jax.jit(Model.answer, static_argnums=0)
