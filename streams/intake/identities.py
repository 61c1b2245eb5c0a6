"""Which ids are one reader. All that follows the intake knows a reader by their main id alone."""

from collections import defaultdict

from messages.parsing.values import Rejected

MOST_IDS = 1000  # of one reader


class Identities:
    def __init__(self, merged_into: dict[str, str]) -> None:
        self._merged_into = merged_into
        self._merged_from: defaultdict[str, list[str]] = defaultdict(list)
        for from_id, user_id in merged_into.items():
            self._merged_from[user_id].append(from_id)

    def main_id(self, user_id: str) -> str:
        while user_id in self._merged_into:
            user_id = self._merged_into[user_id]
        return user_id

    def all_ids(self, user_id: str) -> list[str]:
        ids = [self.main_id(user_id)]
        for known in ids:
            ids += self._merged_from.get(known, ())
        return ids

    def merge(self, from_id: str, user_id: str) -> tuple[str, str]:
        """Returns the id that gives way, and the one that it is merged into. A repeat gives what the first did."""
        main_id = self.main_id(user_id)
        if self.main_id(from_id) == main_id:
            known = user_id if from_id == main_id else from_id
            return known, self._merged_into[known]
        if from_id in self._merged_into:  # as when two people log in on one computer
            raise Rejected("from is already merged into another reader")
        if len(self.all_ids(from_id)) + len(self.all_ids(main_id)) > MOST_IDS:
            raise Rejected(f"a reader has {MOST_IDS} ids at most")
        self._merged_into[from_id] = main_id
        self._merged_from[main_id].append(from_id)
        return from_id, main_id

    def dissolve(self, user_id: str) -> list[str]:
        """Returns the reader's ids, with this one last."""
        others = [known for known in self.all_ids(user_id) if known != user_id]
        for known in (*others, user_id):
            self._merged_into.pop(known, None)
            self._merged_from.pop(known, None)
        return [*others, user_id]
