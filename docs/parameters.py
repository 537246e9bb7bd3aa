"""Print parameters.md, from the core's table of parameters."""

from hornbeam import _native

CHOICES = {
    "objective": [spec.name for spec in _native.objective_specs()],
    "eval_metric": list(_native.metric_directions()),
}

print("""# Parameters

Names, defaults and formulas are XGBoost's. An unknown name, a value out of range, or two aliases
that disagree raise a `ValueError`. `None` leaves a parameter unset. `make manual` generates
this page from `cpp/params/params.cpp`.

| Name and aliases | Default | Values | Meaning |
| --- | --- | --- | --- |""")
for spec in _native.param_specs():
    choices = CHOICES.get(spec.names[0], spec.allowed.split() if spec.type == "choice" else [])
    values = ", ".join(f"`{choice}`" for choice in choices) or f"{spec.type} {spec.allowed}".strip()
    names = ", ".join(f"`{name}`" for name in spec.names)
    default = "unset" if spec.default is None else f"`{spec.default}`"
    print(f"| {names} | {default} | {values} | {spec.meaning} |")
