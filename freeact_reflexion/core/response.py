"""Adds a turn's events up into its response."""

from collections.abc import Sequence
from dataclasses import replace

from .. import events
from ..events import Event, Response


def with_totals(response: Response, happened: Sequence[Event]) -> Response:
    """Fill in what the turn's events add up to."""
    written: dict[int, events.Lesson] = {}
    used: dict[int, events.Lesson] = {}
    for event in happened:
        match event:
            case events.AttemptStarted(number):
                response = replace(response, attempts=number)
            case events.ModelCalled(usage=usage):
                response = replace(response, usage=response.usage + usage)
            case events.Reflected(lesson=lesson) if lesson:
                written[lesson.id] = lesson
            case events.LessonsRecalled(lessons):
                used.update((lesson.id, lesson) for lesson in lessons)
            case events.LessonConfirmed(lesson):
                for lessons_by_id in (written, used):
                    if lesson.id in lessons_by_id:
                        lessons_by_id[lesson.id] = lesson
            case events.FilesChanged(paths):
                response = replace(response, files_changed=paths)
    return replace(
        response,
        steps=tuple(event.step for event in happened if isinstance(event, events.ActionFinished)),
        lessons_written=tuple(written.values()),
        lessons_used=tuple(used.values()),
        skills_saved=tuple(event.name for event in happened if isinstance(event, events.SkillSaved)),
        skills_used=tuple(dict.fromkeys(event.name for event in happened if isinstance(event, events.SkillUsed))),
    )
