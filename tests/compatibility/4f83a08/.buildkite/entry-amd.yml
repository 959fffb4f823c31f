# The first step of a build on amd. Set `queue` to one whose agents have Python and git.
# In the Buildkite pipeline's settings, run: buildkite-agent pipeline upload .buildkite/entry-amd.yml
steps:
  - label: ":pipeline: Upload amd"
    key: upload-amd
    agents:
      queue: cpu
    timeout_in_minutes: 10
    retry:
      automatic:
        - exit_status: -1
          signal_reason: none
          limit: 2
    commands:
      - |
        python3 -ISB - https://git.example.invalid/pipegen.git 4f83a08 '' upload amd --level auto --changed <<'END'
        # Run pipegen from the agent's cache. If it is not there, install it first.
        import hashlib, os, re, runpy, shutil, subprocess, sys, sysconfig, tempfile, time, zlib
        from contextlib import suppress
        from pathlib import Path

        url, ref, pins, *arguments = sys.argv[1:]
        python, pinned = [sys.executable, "-I"], ["-c", pins] if pins else []

        def run(*command, **options):
            return subprocess.run(command, stdout=subprocess.PIPE, text=True, **options)

        def commit_of(ref):  # a branch or a tag may move, so every build looks it up
            if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", ref):
                return ref
            names = [ref + "^{}", ref, "refs/tags/" + ref + "^{}", "refs/tags/" + ref, "refs/heads/" + ref]
            listing = run("git", "ls-remote", "--", url, *names)
            found = dict(line.split("\t")[::-1] for line in listing.stdout.splitlines())
            short = re.fullmatch("[0-9a-f]{7,}", ref) and not listing.returncode and ref
            return next(filter(None, map(found.get, names)), short) or sys.exit(f"cannot find {ref}")

        def installers(scratch):  # uv is several times faster, and pip is the fallback
            pip = [*python, "-m", "pip", "--disable-pip-version-check"]
            listing = run(*pip, "config", "list", stderr=subprocess.DEVNULL)
            if listing.returncode and not run(*python, "-m", "venv", scratch).returncode:
                pip[0] = f"{scratch}/bin/python"
                listing = run(*pip, "config", "list")
            lines = sorted(listing.stdout.splitlines(), key=lambda line: line.startswith(":env:"))
            config = dict(re.findall(r"(?m)^(?:global|install|:env:)\.(.+?)='(.*)'$$", "\n".join(lines)))
            pip += ["install", "--no-compile", "--no-cache-dir", "--no-warn-conflicts"]
            uv = shutil.which("uv")
            if not uv and "no-index" not in config:
                run(*pip, "--quiet", "--only-binary=:all:", "--target", scratch + "/uv", *pinned, "uv<1")
                uv = shutil.which("uv", path=scratch + "/uv/bin")
            if uv and "no-index" not in config:  # it gets the package sources that pip would use
                names = {"index-url": "UV_INDEX_URL", "extra-index-url": "UV_EXTRA_INDEX_URL",
                         "find-links": "UV_FIND_LINKS", "constraint": "UV_CONSTRAINT",
                         "cert": "SSL_CERT_FILE", "proxy": "HTTPS_PROXY"}
                env = {names[name]: value.replace("\\n", " ").strip()
                       for name, value in config.items() if name in names}
                command = [uv, "pip", "install", "--no-config", "--no-cache", "--python", sys.executable]
                yield command, {**env, **os.environ}
            yield pip, None

        def checksum(folder):  # a folder's name ends in it, so damage is noticed
            total = 0
            with suppress(OSError):
                for file in sorted(path for path in folder.rglob("*") if path.is_file()):
                    total = zlib.crc32(bytes(file.relative_to(folder)) + file.read_bytes(), total)
            return f"{total:08x}"

        def install(parent, scratch):  # the folder gets its name last, so nobody uses half of one
            for installer, env in installers(scratch):
                new = Path(tempfile.mkdtemp(prefix="new-", dir=parent))
                wanted = ["--quiet", "--target", new, *pinned, f"git+{url}@{commit}"]
                trial = "import runpy, sys; sys.path[:0] = [sys.argv.pop(1)]; runpy.run_module('pipegen')"
                trial = [*python, "-S", "-c", trial, new, "--example", "list"]  # this compiles it too
                if not (run(*installer, *wanted, env=env).returncode or run(*trial).returncode):
                    run(*python, "-S", "-m", "compileall", "-q", new / "pipegen")
                    with suppress(OSError):
                        return new.rename(parent / f"{key}-{checksum(new)}")
                    return new
                shutil.rmtree(new, ignore_errors=True)

        def from_cache(cache, scratch):
            cache.mkdir(parents=True, exist_ok=True)
            for folder in cache.glob(key + "-*"):
                if folder.name == f"{key}-{checksum(folder)}":
                    with suppress(OSError):
                        os.utime(folder)
                    return folder
                shutil.rmtree(folder, ignore_errors=True)
            for folder in cache.iterdir():  # remove what nobody has used for 30 days
                with suppress(OSError):
                    if folder.stat().st_mtime < time.time() - 30 * 86400:
                        shutil.rmtree(folder)
            if os.access(cache, os.W_OK):
                return install(cache, scratch)

        if pins and not os.path.isfile(pins):
            sys.exit(f"cannot read {pins}")
        commit = commit_of(ref)
        facts = (url, commit, pins and Path(pins).read_bytes(), sys.version, sysconfig.get_platform())
        key = hashlib.sha256(repr((*facts, sys.base_prefix)).encode()).hexdigest()[:20]
        with tempfile.TemporaryDirectory() as scratch:
            folder = None
            with suppress(OSError, RuntimeError):
                home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
                folder = from_cache(Path(home, "pipegen").absolute(), scratch)
            folder = folder or install(Path(scratch), scratch) or sys.exit("cannot install pipegen")
            sys.path.insert(0, str(folder))
            sys.argv[1:] = arguments
            runpy.run_module("pipegen", run_name="__main__")
        END
