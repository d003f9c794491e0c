"""The sentences that questions are made of. The two splits share none."""

from clenvs.domains.database.hard.questions import Cohort, Form

#: The sentence that gives a question's ``only``.
ONLY = "only"

#: The sentences for each part of a question: the test split's two, and then the training split's.
#: A slot is a field of ``Question``, or else a noun of the subject.
SENTENCES: dict[Form | Cohort | str, tuple[str, str, str, str]] = {
    Form.TOTAL: (
        "Finance needs the {measure} for {period}.",
        "For {period}, what did the {measure} come to?",
        "What was the {measure} in {period}?",
        "Report the {measure} in {period}.",
    ),
    Form.RATIO: (
        "For {period}, divide the {measure} by the {per}.",
        "Taking {period} as a whole, what is the ratio of the {measure} to the {per}?",
        "What was the {measure} in {period}, divided by the {per} in it?",
        "Work out the quotient of the {measure} and the {per}, both in {period}.",
    ),
    Form.SHARE: (
        "Of the {measure} in {period}, what percentage is owed to {part}?",
        "In {period}, {part} made up what percentage of the {measure}?",
        "What percentage of the {measure} in {period} came from {part}?",
        "Give the percentage share of {part} in the {measure} for {period}.",
    ),
    Form.CHANGE: (
        "Set {period} against {earlier}: by what percentage was the {measure} up or down?",
        "With {earlier} as the base, what is the percentage change in the {measure} in {period}?",
        "By what percentage did the {measure} change from {earlier} to {period}?",
        "Give the growth of the {measure} in {period} over {earlier}, in percent.",
    ),
    Form.RANKING: (
        "Rank the {attribute} by the {measure} in {period}, and name the first {places}.",
        "Going by the {measure}, which {places} {attribute} led in {period}?",
        "Which {places} {attribute} had the highest {measure} in {period}?",
        "List the top {places} {attribute} by the {measure} for {period}.",
    ),
    Form.RISERS: (
        "From {earlier} to {period}, which {places} {attribute} gained the most in {measure}, "
        "as a difference and not a percentage?",
        "Take the {measure} in {period} minus that in {earlier}: for which {places} {attribute} is "
        "it greatest?",
        "Which {places} {attribute} had the largest rise, as a difference, in the {measure} "
        "between {earlier} and {period}?",
        "List the top {places} {attribute} by the {measure} in {period} less that in {earlier}.",
    ),
    Form.LEADERS: (
        "Rank the {dimension} by the {measure} in {period}: what do the first {number} add up to?",
        "In {period}, how much was the {measure} of the {number} {dimension} with the highest, "
        "taken together?",
        "What was the combined {measure} of the {number} {dimension} with the most in {period}?",
        "Sum the {measure} in {period} over the top {number} {dimension} by that measure.",
    ),
    Form.THRESHOLD: (
        "For how many {dimension} did the {measure} in {period} reach {number} or more?",
        "Summed over {period}, for how many {dimension} was the {measure} no less than {number}?",
        "How many {dimension} had a {measure} of at least {number} in {period}?",
        "Count the {dimension} whose {measure} in {period} was {number} or higher.",
    ),
    Form.ABOVE_AVERAGE: (
        "Of the {dimension} with any sales in {period}, how many had a {measure} over their mean?",
        "Average the {measure} in {period} over the {dimension} that had sales then: how many of "
        "them lie above it?",
        "Among the {dimension} with sales in {period}, how many had a {measure} above the average?",
        "Count the {dimension} whose {measure} in {period} exceeded the mean of those with sales.",
    ),
    Form.ACTIVE: (
        "At the close of {period}, how many {among} counted as active?",
        "Of the {among}, how many were active on the last day of {period}?",
        "How many {among} were active at the end of {period}?",
        "Count the {among} that were active when {period} ended.",
    ),
    ONLY: (
        "Leave out everything but {only}.",
        "This is about {only} alone.",
        "Count only {only}.",
        "Restrict it to {only}.",
    ),
    Cohort.ACTIVE: (
        "Take just the {parties} that counted as active at the close of {cohort_period}.",
        "Ignore {parties} that were not active on the last day of {cohort_period}.",
        "Include only {parties} that were active at the end of {cohort_period}.",
        "Keep to the {parties} that were active when {cohort_period} ended.",
    ),
    Cohort.BOUGHT: (
        "Take just the {parties} that, during {cohort_period}, had a line for {among}.",
        "Ignore {parties} unless they had a line for {among} in {cohort_period}.",
        "Include only {parties} with at least one line for {among} in {cohort_period}.",
        "Keep to the {parties} whose {orders} in {cohort_period} included {among}.",
    ),
    Cohort.ABSENT: (
        "Take just the {parties} that went without {orders} throughout {cohort_period}.",
        "Ignore {parties} that had any {orders} during {cohort_period}.",
        "Include only {parties} with no {orders} in {cohort_period}.",
        "Keep to the {parties} that had no {orders} at all in {cohort_period}.",
    ),
    Cohort.TOP: (
        "Take just the {cohort_size} {parties} that brought the most net revenue in "
        "{cohort_period}.",
        "Ignore {parties} outside the {cohort_size} largest by net revenue in {cohort_period}.",
        "Include only the top {cohort_size} {parties} by net revenue in {cohort_period}.",
        "Keep to the {cohort_size} {parties} with the highest net revenue in {cohort_period}.",
    ),
}
