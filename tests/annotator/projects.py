from annotator.exchange import read_video
from annotator.project import Project


def read_project(path, include_unreviewed=False):
    project = Project(path)
    return (read_video(project, key, include_unreviewed) for key in project.videos("masked"))
