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
