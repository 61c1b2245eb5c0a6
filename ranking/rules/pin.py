"""A pinned article takes its slot in every list that it qualifies for, or the next free one."""

from ranking.arrays import Records, kernel
from ranking.reasons import PINNED
from ranking.requests import Requests
from ranking.rules.draft import FREE, Draft, is_placed
from ranking.rules.rulebook import in_force


@kernel
def place_pins(draft: Draft, requests: Requests, pins: Records) -> None:
    for index in range(len(requests.records)):
        request = requests.records[index]
        for k in range(len(pins)):
            if not in_force(pins[k], requests, index):
                continue
            slot = pins[k].slot
            while slot < draft.lengths[index] and draft.positions[index, slot] != FREE:
                slot += 1
            for position in range(request.count if slot < draft.lengths[index] else 0):
                if requests.candidates[index, position] == pins[k].article and not is_placed(draft, index, position):
                    draft.positions[index, slot], draft.reasons[index, position] = position, PINNED
