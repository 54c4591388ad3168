"""Function words and irregular forms, by language. A comma ends a family of forms."""

LATIN_FUNCTION_WORDS = {
    "english": """
        a about above after again against all also am an and another any anything are aren as at be because been before
        being below between both but by can cannot could couldn did didn do does doesn doing don done down during each
        either else ever every few for from further had hadn has hasn have haven having he her here hers herself him
        himself his how i if in into is isn it its itself just many me might mine more most much must my myself neither
        no nor not of off on once only onto or other ought our ours ourselves out over own per please same shall she
        should shouldn since so some something such than that the their theirs them themselves then there these they
        this those though through to too toward towards under until up upon us very via was wasn we were weren what
        whatever when where whether which while who whom whose why will with within without would wouldn yet you your
        yours yourself e.g i.e etc
        say said tell told mention mentioned remind remember""",
    "german": """
        aber alle als also am an andere anderen auch auf aus bei beim bin bis bist da damit dann das dass dem den denen
        denn der deren des dessen die dies diese diesem diesen dieser dieses doch du durch ein eine einem einen einer
        eines er es etwas für gab gegen gibt habe haben hat hatte hatten ich ihm ihn ihnen ihr ihre ihrem ihren ihrer im
        in ins ist kann kein keine können konnte man mein meine mich mir mit muss nach nicht noch nur ob oder ohne sein
        seine seinem seinen seiner seit sich sie sind so soll über um und uns unser unter viel viele vom von vor während
        wann war waren warum was welche welchem welchen welcher welches wem wen wenn wer werden wessen wie wir wird wo
        wodurch wofür woher wohin womit woraus worauf worden wovon wozu wurde wurden zu zum zur zwischen""",
    "spanish": """
        a al algo algún alguna ante antes como cómo con contra cual cuál cuales cuáles cuando cuándo cuánta cuántas
        cuánto cuántos de del desde después donde dónde durante e el él ella ellas ellos en entre era eran es esa ese
        eso esta está estaba están estas este esto estos fue fueron ha había han hasta hay la las le les lo los más me
        mi mis muy ni no nos o otra otro para pero por porque que qué quien quién quiénes se según ser si sido sin sobre
        son su sus también te tiene tienen tras tu un una unas uno unos y ya yo""",
    "french": """
        à ai après au aussi aux avaient avait avant avec avoir avons ce cela ces cet cette chez combien comme comment
        dans de depuis des dont du elle elles en entre est et étaient était été être il ils je la le les leur leurs lui
        ma mais me mes mon ne nos notre nous on ont ou où par pas pendant plus pour pourquoi quand que quel quelle
        quelles quels qui quoi sa sans se ses si son sont sous sur ta te tes ton tu un une vos votre vous y""",
    "italian": """
        a abbiamo ai al alla alle anche che chi ci come con cosa cui da dal dalla degli dei del della delle dello di
        dopo dove e è era erano gli ha hanno ho i il in io la le lei lo loro lui ma mi mia mio nei nel nella noi non o
        per perché più qual quale quali quando quante quanti quanto quella quello questa questo se si sono stata stato
        su sua sul sulla suo tra tu un una uno""",
    "portuguese": """
        a à ao aos as às até com como da das de depois do dos e é ela elas ele eles em entre era eram essa esse esta
        está este eu foi foram há isso já mais mas me meu minha na não nas no nos nós o onde os ou para pela pelo por
        porque quais qual quando quantas quanto quantos que quem são se sem ser seu sobre sua também tem um uma você""",
    "dutch": """
        aan al als bij dan dat de deze die dit door een en er had heb hebben heeft het hij hoe hoeveel hun ik in is je
        kan maar met mijn na naar niet nog of om onze ook op over te tot uit van voor waar waarom wanneer waren was wat
        we welk welke werd wie wij wordt ze zij zijn""",
    "polish": """
        a aby ale bez był była było były być co czy czym dla dlaczego do gdzie i ich ile ja jak jaka jaki jakie jego jej
        jest kiedy kto która które który lub ma mi mój na nad nie o od on ona oraz po pod przed przez przy są się ta tak
        ten to w we z za ze że""",
    "turkish": """
        ama ancak arasında ben beri bir biri bu bunun da daha de değil diğer en gibi göre hangi hangisi hangisidir her
        için ile ise kaç kaçtır kadar ki kim kimdi kimdir kime kimin mı mi mu mü nasıl ne neden nedir nelerdir nerede
        nerededir nereden nereye neydi neye neyi neyin niçin o olan olarak olduğu olduğunu olmuştur önce sonra şu
        tarafından var vardı vardır ve veya ya zaman""",
    "vietnamese": """
        ai bao bị bởi các cái cho có của cũng đã đang đâu đây để đến điều đó được gì hay hoặc khi không là lại mà một
        nào này nhiêu như những ở ra rằng sao sẽ tại thế thì tôi trên trong từ và vào về vì với""",
}
"""Words that carry grammar and not content, by Snowball's name for the language.

The last line for English and for Russian has the verbs by which a query speaks of the chat itself: "what did I say".
"""

OTHER_FUNCTION_WORDS = {
    "russian": """
        а без бы был была были было быть в вам вами вас ваш ваша ваше ваши ведь во вот все всего всех вы где да даже для
        до его ее ей ему если есть еще ж же за зачем здесь и из или им ими их к как какая какие каким какими каких како
        каков какова каково каковы какого какое какой каком какому какую кем ко когда кого ком кому которая которого
        которое которой котором которому которую которые который которым которыми которых кто куда ли либо между меня
        мне мной мое моего моей моем мои моих мой мою моя мы на над нам нами нас наш наша наше нашего нашей наши не него
        нее ней нем нет ни нибудь ним них но ну о об обо он она они оно от откуда перед по под пожалуйста после почему
        при про с сам свое своего своей своем свои своим своих свой свою себе себя сколько скольких со та так такая
        также такие такое такой там твой те тебе тебя тем то тогда того тоже той только том тот тут ты у уже чего чей
        чем чему через что чтобы чье чьи чья эта эти этим этих это этого этой этом этот эту я будет будут является
        являются т.е т.д мог могла могли могло могу могут можем может можете можешь можно должен должна должно должны
        надо нужно много многие многих более очень каждый каждая каждое другой другая другое другие других некоторые
        некоторых против около среди пока хотя снова опять однако
        говорил говорила говорили сказал сказала сказали упоминал упоминала упоминали напомни помнишь помните""",
    "ukrainian": """
        або але від вона вони він де для коли котрий скільки хто це цей ці ця чи чому що як яка який які є і її""",
    "greek": """
        αν απο αυτα αυτες αυτη αυτο αυτος για γιατι δεν ειναι ειχαν ειχε ενα εναν ενας ενος εχει εχουν η ηταν θα και
        κατα με μετα μια μιας μου να ο οι οποια οποιο οποιος οταν οτι ποια ποιες ποιο ποιοι ποιον ποιος ποιου ποιους
        ποσα ποσες ποση ποσο ποσοι ποσους ποτε που πριν προς πως σε στα στη στην στις στο στον στους τα τη την της τι
        τις το τον του τους των ως""",
    "arabic": """
        أن أو أي أية أين إذا إلى التي الذي الذين بعد به بها بين تم تلك ثم حتى خلال ذلك على عن عند عندما في فيه فيها قبل
        قد كان كانت كل كم كيف لا لم لماذا له لها ما ماذا ماهو ماهي متى مع من منذ هذا هذه هل هم هو هي و يتم يكون يمكن""",
    "hindi": """
        अपनी अपने इस इसके उन उनके उस उसके एक और कब कर करता करती करते करने कहाँ का कि कितना कितनी कितने किन किया किस किसका
        किसकी किसके किसने किसी किसे की कुछ के कैसे को कौन क्या क्यों गई गए गया जब जा जाता जाती जाते जो तक तो था थी थे द्वारा नहीं
        ने पर भी में यह या लिए वह वाला वाली वाले सा साथ सी से ही हुआ हुई हुए है हैं हो होता होती होते""",
}

UNSPACED_FUNCTION_WORDS = """
    为什么 什么时候 什么 怎么样 怎么 怎样 如何 多少 哪里 哪个 哪些
    哪一 哪种 哪位 何时 是否 我们 你们 他们 哪 谁 吗 呢 的 了 是
    ですか でした ました です ます
    อะไร เท่าไหร่ เท่าไร เท่าใด อย่างไร เมื่อไหร่ เมื่อไร เมื่อใด ที่ไหน ทำไม ใคร คือ ของ และ หรือ เป็น ซึ่ง ที่ ใน ใด
"""
"""Chinese, Japanese and Thai. A query is cut at these, so the list keeps to ones that are seldom part of a word."""

ENGLISH_FORMS = """
    become became, begin began begun, bite bitten, blow blew blown, break broke broken, bring brought, build built,
    buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn, drink drank drunk,
    drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found, flee fled,
    fly flew flown flies, forbid forbade, forget forgot forgotten, freeze froze frozen, get got gotten, give gave given,
    go went gone goes going, grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept,
    know knew known, lay laid, lead led, leave left, lend lent, lose lost, make made, mean meant, meet met, pay paid,
    ride rode ridden, ring rang rung, rise rose risen, run ran, say said, see saw seen, seek sought, sell sold,
    send sent, shake shook shaken, shoot shot, sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken,
    spend spent, stand stood, steal stole stolen, stick stuck, strike struck, swim swam swum, take took taken,
    teach taught, tear tore torn, tell told, think thought, throw threw thrown, understand understood, wake woke woken,
    wear wore worn, win won, withdraw withdrew withdrawn, write wrote written,
    die dies died dying, lie lies lied lying, tie ties tied tying, try tries tried trying, cry cries cried crying,
    dry dries dried drying, child children, foot feet, half halves, index indices, knife knives, man men, mouse mice,
    person people, shelf shelves, tooth teeth, wife wives, wolf wolves, woman women
"""

RUSSIAN_FORMS = """
    человек люд, ребенок ребенк дети детей детям детьми детях, год лет, идти иду идет идут идем шел шла шло шли,
    друг друзь друзей, взять взял взят возьм, хотеть хоч хотел хотим хотят, хороший хорош лучш, плохой плох хуже худш,
    мать матер, дочь дочер, имя имен, время времен, сестра сестр сестер, купить купил купл куплен
"""

RUSSIAN_ROOTS = """
    йти йд шел шл шедш, нять нял нят йм ним, жить жив жил, брать брал бран бер, звать звал зван зов,
    писать писал писан пиш, казать казал казан каж, мочь мог мож, расти раст рос, вести вел вед веден, нести нес несен,
    везти вез везен, ехать ехал ед, искать искал ищ, слать слал слан шл, дать дал дан даст дад, стать стал стан,
    крыть крыл крыт кро, чать чал чат чн
"""
"""They replace each other after any prefix: войти and вошёл, понять and пойму."""

KOREAN_PARTICLES = """
    은 는 이 가 을 를 의 에 로 와 과 도 만 랑 이랑 하고 에서 에게 한테 께 께서 으로 부터 까지 보다 처럼 마다 이나 라고
    이라고 입니다 입니까 이에요 예요 이다 이야 인가요 이었다 였다
"""
"""They are written as one word with the noun before them."""
