"""Describe the library's public names, so that two releases can be compared."""

import dataclasses
import inspect

import estimator


def _parameters(function):
    """List the parameters in order: `name=` has a default, and `*name` is keyword-only."""
    return [
        "*" * (parameter.kind is parameter.KEYWORD_ONLY) + name + "=" * (parameter.default is not parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
    ]


def public_interface():
    """Map each public name, and each public member of a class, to its parameters. An attribute has none."""
    interface = {}
    for name in estimator.__all__:
        value = getattr(estimator, name)
        interface[name] = _parameters(value) if inspect.isfunction(value) or dataclasses.is_dataclass(value) else []
        if inspect.isclass(value) and not issubclass(value, Exception):
            members = {*dir(value), *getattr(value, "__dataclass_fields__", ())}
            for member in sorted(member for member in members if not member.startswith("_")):
                method = getattr(value, member, None)
                is_method = inspect.isfunction(method) or inspect.ismethod(method)
                interface[f"{name}.{member}"] = _parameters(method) if is_method else []
    return interface
