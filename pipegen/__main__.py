from pipegen.cli.main import run

run()
