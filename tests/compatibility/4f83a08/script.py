"""A program that uses what the release at 4f83a08 added to the public API."""

import pipegen

project = pipegen.load()
print(project.platforms, project.levels, project.unread())
for pipeline in project.pipelines():
    print(pipeline.name, pipeline.job_count, pipeline.gpu_minutes)
    for job in pipeline.jobs:
        print(" ", job.name, job.gpus, job.count, job.step["label"], sorted(job.step))

for pipelines in ((), (project.render("amd", "ready"),)):
    for test in project.tests(*pipelines):
        print(isinstance(test, pipegen.Test), test.id, test.file, test.line, bool(test.reason))
        for run in test.runs:
            print(
                " ", isinstance(run, pipegen.Run), run.pipeline, run.job, run.certain, run.skipped
            )
