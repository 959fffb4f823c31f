"""A program that uses all of the public API of 0.1.0."""

import pipegen

project = pipegen.load(".")
print(project.platforms, project.levels, project.check())
for pipeline in (*project.pipelines(), project.render("amd", "ready", "merge")):
    print(pipeline.name, pipeline.platform, pipeline.levels, pipeline.render_hash)
    print(pipeline.job_count, pipeline.gpu_minutes, [job.name for job in pipeline.jobs])

ready = project.render("amd", "ready")
lora = ready.job("lora")
print(lora.name, lora.commands, lora.gpus, lora.count, lora.step["key"], "lora" in ready)
print(ready.check_lock(), len(ready.to_json()), len(ready.to_yaml()))
print(isinstance(project, pipegen.Project), isinstance(ready, pipegen.Pipeline))
print(isinstance(lora, pipegen.Job), isinstance(pipegen.__version__, str))
try:
    ready.job("missing")
except pipegen.PipegenError as error:
    [finding] = error.findings
    print(isinstance(finding, pipegen.Finding), finding.rule, finding.severity)
    print(repr(finding.file), finding.line, finding.column, "missing" in finding.message)
