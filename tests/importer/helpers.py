import yaml


def run_import(folder, content, platform="cuda", level="ready", *options):
    folder.write("pipeline.yml", content)
    return folder.run("import", "pipeline.yml", "--platform", platform, "--level", level, *options)


def rendered(folder, platform="cuda", level="ready"):
    return folder.run("render", platform, "--level", level).ok().stdout


def catalogue(folder):
    """The bytes of every file of the project."""
    files = sorted((folder.path / "platforms").rglob("*.yml"))
    return {path.relative_to(folder.path).as_posix(): path.read_bytes() for path in files}


def loaded(folder, name="jobs/main"):
    return yaml.safe_load(folder.read(f"platforms/{name}.yml"))


def by_label(text):
    """A pipeline's text, with its steps sorted."""

    def in_order(steps):
        nested = ({**s, "steps": in_order(s["steps"])} if "group" in s else s for s in steps)
        return sorted(nested, key=lambda step: step.get("label") or step["group"])

    document = yaml.safe_load(text)
    return yaml.safe_dump({**document, "steps": in_order(document["steps"])})
