from diffcut._judge.noise import Scrubber
from diffcut._judge.transcript import Transcript, Values


def test_cuts_that_saw_the_same_share_one_copy():
    values, seen = Values(), []
    for items in (['{"a":1}'], ['{"a":1}'], ['{"a":1}', "2"]):
        transcript = Transcript()
        for item in items:
            transcript.take("deliver", item)
        transcript.take("content", '0 ["long text"]')
        transcript.take("content", '11 , and more"]')
        seen.append(transcript.observation(values, Scrubber(1, {})))
    assert seen[0].content == ["long text, and more"]
    assert seen[0].content is seen[2].content
    assert seen[0].delivered is seen[1].delivered
    assert seen[0].delivered[0] is seen[2].delivered[0]
