"""The rewrites that mutation tools commonly make."""

import ast

from cruxtune.programs.rewrite.editing import Draft, expression, statements


def rename_function(draft: Draft) -> None:
    old, new = draft.function.name, draft.fresh()
    for node in (*ast.walk(draft.module), *ast.walk(draft.call)):
        if isinstance(node, ast.Name) and node.id == old:
            node.id = new
    draft.function.name = new


def for_to_while(draft: Draft) -> None:
    def rule(loop: ast.For) -> list[ast.stmt] | None:
        if loop.orelse:
            return None
        parts = {"source": loop.iter, "target": loop.target, "body": loop.body}
        template = draft.rng.choice(
            (
                "{s} = iter({source})\nwhile True:\n try:\n  {target} = next({s})\n"
                " except StopIteration:\n  break\n {body}",
                "{s} = list({source})\n{i} = 0\nwhile {i} < len({s}):\n {target} = {s}[{i}]\n"
                " {i} += 1\n {body}",
            )
        )
        return statements(template, s=draft.fresh(), i=draft.fresh(), **parts)  # type: ignore[arg-type]

    draft.replace(ast.For, rule)


def invert_branches(draft: Draft) -> None:
    def rule(node: ast.If) -> ast.If:
        return ast.If(ast.UnaryOp(ast.Not(), node.test), node.orelse or [ast.Pass()], node.body)

    draft.replace(ast.If, rule)


def ternaries(draft: Draft) -> None:
    def rule(node: ast.If) -> list[ast.stmt] | None:
        match node.body, node.orelse:
            case [ast.Return(ast.expr() as yes)], [ast.Return(ast.expr() as no)]:
                return [ast.Return(ast.IfExp(node.test, yes, no))]
            case [ast.Assign([ast.Name(name)], yes)], [ast.Assign([ast.Name(other)], no)]:
                choice = ast.IfExp(node.test, yes, no)
                return statements("{n} = {c}", n=name, c=choice) if name == other else None
            case [ast.Expr(yes)], []:
                return [ast.Expr(ast.IfExp(node.test, yes, ast.Constant(None)))]
        return None

    def assignment(node: ast.Assign) -> None:
        bound = draft.rng.randint(1, 9)
        node.value = expression(f"{{v}} if {bound} < {bound + 1} else None", v=node.value)

    draft.replace(ast.If, rule)
    draft.replace(ast.Assign, assignment)


def dead_code(draft: Draft) -> None:
    templates = (
        "{v} = {n}",
        "{v} = [{n}, 'x']\n{v}.append({n})",
        "for {v} in range(0):\n return {n}",
        "{v} = 0\nwhile {v} < {n}:\n {v} += 1",
        "if {n} > 100:\n return None",
        "print('step', {n})",
    )
    for template in draft.rng.sample(templates, 2):
        junk = statements(template, v=draft.fresh(), n=str(draft.rng.randint(1, 9)))
        place = draft.rng.randrange(len(draft.function.body))
        draft.function.body[place:place] = junk


def true_conditions(draft: Draft) -> None:
    def rule(node: ast.If) -> None:
        template = draft.rng.choice(("{t} and 2 > 1", "True and {t}", "{t} or 3 == 4", "bool({t})"))
        node.test = expression(template, t=node.test)

    draft.replace(ast.If, rule)
    if not draft.contains(ast.Global):
        template = "{v} = 7\nif {v} % 2 == 1:\n {body}"
        draft.function.body = statements(template, v=draft.fresh(), body=draft.function.body)


def split_constants(draft: Draft) -> None:
    def rule(node: ast.Constant) -> ast.expr | None:
        value = node.value
        if type(value) is int:
            part = draft.rng.randint(1, 9)
            return expression(f"{value + part} - {part}")
        if isinstance(value, str):
            cut = draft.rng.randint(0, len(value))
            return ast.BinOp(ast.Constant(value[:cut]), ast.Add(), ast.Constant(value[cut:]))
        return None

    draft.replace(ast.Constant, rule)


def spell_out_updates(draft: Draft) -> None:
    def rule(node: ast.AugAssign) -> list[ast.stmt]:
        value = ast.BinOp(node.target, node.op, node.value)
        return statements("{target} = {value}", target=node.target, value=value)

    draft.replace(ast.AugAssign, rule)


def temporaries(draft: Draft) -> None:
    def rule(node: ast.stmt) -> list[ast.stmt] | None:
        field = {ast.Return: "value", ast.Assign: "value", ast.If: "test"}.get(type(node))
        if field is None or getattr(node, field) is None:
            return None
        name = draft.fresh()
        before = statements("{name} = {value}", name=name, value=getattr(node, field))
        setattr(node, field, ast.Name(name, ast.Load()))
        return [*before, node]

    draft.replace(ast.stmt, rule)


def reorder_arguments(draft: Draft) -> None:
    arguments, call = draft.function.args, draft.call
    if len(arguments.args) == len(call.args) > 1 and not arguments.defaults:
        turn = draft.rng.randrange(1, len(call.args))
        arguments.args = arguments.args[turn:] + arguments.args[:turn]
        call.args = call.args[turn:] + call.args[:turn]


def helper(draft: Draft) -> None:
    """An idle function beside the sample's, or one that takes over its last statement."""
    name, last = draft.fresh(), draft.function.body[-1]
    place = draft.module.body.index(draft.function)
    if isinstance(last, ast.Return) and last.value and draft.rng.random() < 0.5:
        used = {node.id for node in ast.walk(last.value) if isinstance(node, ast.Name)}
        stores = (
            node.id
            for statement in draft.function.body[:-1]
            for node in ast.walk(statement)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        )
        names = ", ".join(sorted(used & {*draft.parameters, *stores}))
        added = statements("def {f}({names}):\n return {v}", f=name, names=names, v=last.value)
        last.value = expression(f"{name}({names})")
    else:
        added = statements("def {f}(low, high):\n return (low + high) // 2 - low * 3", f=name)
        place += draft.rng.randint(0, 1)
    draft.module.body[place:place] = added


def wrappers(draft: Draft) -> None:
    """An import, a decorator that changes nothing, and a handler that raises again."""
    decorator, function = draft.fresh(), draft.function
    if not draft.contains(ast.Global):
        function.body = statements("try:\n {body}\nexcept Exception:\n raise", body=function.body)
    function.decorator_list.append(ast.Name(decorator, ast.Load()))
    draft.module.body[:0] = statements(
        "import functools\ndef {name}(function):\n @functools.wraps(function)\n"
        " def call(*args, **kwargs):\n  return function(*args, **kwargs)\n return call",
        name=decorator,
    )
