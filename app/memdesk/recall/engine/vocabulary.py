"""Words that say little about a subject."""

STOP_WORDS = frozenset(
    """a about above after again all also am an and any anything are aren as at be because been before being below
    between both but by can cannot cant could couldn did didn didnt do does doesn doesnt doing don dont each else even
    ever few for from further get gets getting got had has hasn have haven having he her here hers him his how i if im
    in into is isn isnt it its itself ive just let lets like may me might more most much must my no nor not now of off
    on once one only or other our ours out over own please pls same shall she should shouldn so some something still
    such than that thats the their theirs them then there theres these they thing things this those though through to
    too u under until up us very via was wasn we were what whats when where whether which while who whom whose why
    will with without won wont would wouldn yet you your yours""".split()
)

FOREIGN_STOP_WORDS = frozenset(
    """aber auch auf aus bitte das dass dem den der die du ein eine einen für ich ist kann kannst nicht noch oder sich
    sind und von warum werden wie wir wird zu zum al como cómo con cuál de el en entre está esto hay la las lo los para
    pero por que qué se un una au avec ce cette dans des est et il je le les mais nous pas pour qui sont sur une vous
    da não os uma che della di gli sono een het ik niet voor и в во не на что как это для по с из у к но или мы
    уже она он""".split()
)
"""Of German, Spanish, French, Portuguese, Italian, Dutch and Russian."""

EVERYDAY = frozenset(
    """add always back call change check code create day different explain file find first fix give help instead know
    last list look make many move need never new next old put run say see set show start take tell think time two update
    use want way work write wrong""".split()
)
"""In prompts and notes of every subject, however few records of a small store hold them."""

THANKS = frozenset("bye cheers goodbye goodnight thank thanks thanx thx ty".split())

SMALL_TALK = THANKS | frozenset(
    """actually agreed ah ahead alright anyway awesome brb btw continue cool exactly fair fine go going good gotcha
    great ha haha hello hey hi hm hmm k keep kk lgtm lol maybe meanwhile nah next nice nope oh ok okay oops perfect
    plz proceed really right sorry sounds sure sweet tho try undo unrelated wait well whichever wow yeah yep yes
    yup""".split()
)

POINTERS = frozenset("again both former it latter one option same that them then there these this those".split())
"""They stand for something that was said before."""
