"""General English word lists for the analysis of queries and definitions."""

_STOP_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by can could d did do
    does doing during each few for from further had has have having he her here hers him his how i if in into is it its
    just ll m me might more most must my myself no nor not of once only or other our ours own re s same shall she should
    so some such t than that the their theirs them then there these they this those through to too until us ve very was
    we were what when where which while who whom whose why will with would you your yours
    please kindly thanks thank hi hello hey want need like let
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# Words that phrase a request and rarely identify a tool. Descriptions seldom use them, so BM25 would overrate them.
_REQUEST_WORDS = """
    able actually additionally afterwards along already another anything appreciate around assist assistance available
    based best better called certain curious currently detailed different don especially etc every finally find
    first following furthermore get give go going good got great help helpful include including information interested
    kind know last lastly later look looking lot make many maybe much named new next now one out particular
    particularly possible provide quick really regarding related right second see show something specific specifically
    start suggest sure take tell thing things think third tool try trying two up use using various way well
    wish wonder wondering work working
"""
REQUEST_WORDS = frozenset(_REQUEST_WORDS.split())

# Each line is a set of words that can replace each other in a query.
SYNONYMS = """
    get fetch retrieve obtain
    search find lookup locate
    create make generate build
    add insert append
    delete remove erase discard
    update modify edit change
    calculate compute estimate
    convert transform
    start launch begin
    stop halt terminate kill
    run execute
    show display view
    save store
    send post submit
    buy purchase order shop
    book reserve
    check verify validate
    recommend suggest recommendation suggestion
    summarize summary summarise overview
    analyze analysis analyse
    forecast predict
    image picture photo photograph pic
    movie film cinema
    song music track
    car vehicle automobile auto
    job career employment
    price cost
    near nearby nearest closest
    email mail
    folder directory
    document doc
    repository repo
    database db
    configuration config settings
    information info details
    application app
    website site webpage web url link
    issue ticket bug
    customer client
    employee staff worker
    company business organization
    meeting appointment
    task todo
    average mean
    maximum max largest highest
    minimum min smallest lowest
    doctor physician
    drug medication medicine
    child children kid
    person people
    house home property
    trip travel journey vacation
    cryptocurrency crypto
    latest recent newest
    probability chance likelihood odds
    speed velocity
    big large
    cheap affordable inexpensive
    advertisement ad advertising
    error failure exception
    law legal
    finance financial
    history historical past
    biology biological
    science scientific
    music musical
    medical medicine healthcare
    write compose draft
    rewrite rephrase paraphrase reword
    extract scrape parse crawl
    compare comparison versus vs
    monitor track
    notify notification alert
    review rating feedback
    discount coupon promo voucher
    shipment shipping delivery parcel package
    article blog essay
    quiz trivia
    podcast episode
    tv television series
    logo icon
    slide presentation powerpoint deck
    note memo
    resume cv
    survey questionnaire poll form
    login signin authenticate
    permission access role
    cancel revoke
    copy duplicate clone
    define definition meaning
    teach tutor coach
    speech voice audio
    transcribe transcript subtitle caption
    fuel petrol gasoline gas
    soccer football
    clothing clothes apparel outfit
    charity nonprofit donate donation
    trend trending popular
    statistics stats metrics analytics
    multiply multiplication
    divide division
    sum total addition
"""

# Each line is a category, as a definition would name it, and words that imply it in a query.
CATEGORIES = """
    weather: rain snow sunny cloudy wind humidity temperature forecast storm umbrella climate
    currency exchange: dollar euro yen pound rupee yuan peso usd eur gbp jpy cny krw cad aud inr chf
    cryptocurrency crypto: bitcoin ethereum btc eth blockchain coin nft
    stock finance: share ticker nasdaq dividend equity portfolio invest investor earnings etf trading
    finance: bank loan mortgage budget tax savings debt credit money
    payment: pay invoice bill charge refund
    language translate: english spanish french german chinese japanese korean italian portuguese russian arabic hindi
    food recipe: cook bake dish meal dinner lunch breakfast ingredient cuisine vegan vegetarian dessert
    restaurant: dine dining eat cuisine cafe diner
    nutrition diet: calorie protein carbohydrate vitamin
    fitness exercise: workout gym yoga cardio muscle
    health medical: symptom disease illness doctor patient treatment diagnosis hospital
    travel: flight hotel itinerary destination tourist sightseeing airport holiday
    hotel: accommodation lodging hostel resort stay
    flight: fly airline plane airfare
    map location: directions route navigate address coordinates latitude longitude
    ride: taxi cab uber lyft
    music: album playlist singer band artist lyrics jazz guitar piano chord
    movie: actor actress director comedy thriller watch
    video: youtube clip footage
    book: novel author read literature fiction
    game: puzzle chess play player gaming
    sport: football soccer basketball baseball tennis hockey golf cricket nba nfl league team
    news: headline breaking happening journalism
    research paper academic: study scholarly scientific journal publication citation literature arxiv
    education learn course: teach lesson tutorial class student university college
    job: hire hiring resume vacancy salary interview recruit position
    law legal: court lawyer attorney lawsuit legislation regulation statute
    estate property: apartment rent condo housing bedroom
    product shopping: buy purchase deal discount store brand
    gift: present birthday anniversary
    calendar schedule: meeting appointment agenda event
    reminder: remind alarm
    message: sms chat text notify
    social media: twitter tweet instagram facebook tiktok linkedin hashtag
    code programming: python javascript java github debug developer script
    database: sql table postgres mysql
    file document: pdf csv spreadsheet docx
    chart diagram: graph plot visualize flowchart histogram
    space astronomy: planet mars moon galaxy star nasa satellite orbit telescope
    art: painting sculpture museum gallery artwork
    clothing fashion: outfit wear dress shirt shoe
    security: password vulnerability malware hack breach encrypt
    unit: meter kilometer mile inch feet kilogram gram ounce liter gallon celsius fahrenheit
    date: today tomorrow yesterday monday tuesday wednesday thursday friday saturday sunday
    date: january february march april june july august september october november december
    math: equation integral derivative algebra
    history: ancient century war empire historical medieval battle treaty era revolution
    calculator calculate: plus minus multiply divide sqrt logarithm factorial exponent percent arithmetic
    finance: market inflation bond fund economy economic asset wealth retirement revenue profit
    marketing: campaign seo advertising promotion audience branding
    business company: startup corporate enterprise competitor industry ceo
    server cloud: aws azure gcp kubernetes docker deploy ssh devops
    project task: jira trello asana kanban sprint deadline milestone
    email: gmail outlook inbox
    message: slack whatsapp telegram discord
    web search: google internet online browse
    website: domain html wordpress homepage
    image: draw illustration portrait wallpaper screenshot png jpg jpeg
    music: spotify rock pop hiphop rap melody concert
    tv movie: netflix hulu sitcom documentary anime
    game: rpg multiplayer xbox playstation nintendo minecraft pokemon
    event ticket: concert festival theater theatre
    travel: visit tour cruise beach resort passport visa abroad attraction
    transport: bus train subway metro transit ferry commute
    car: sedan suv truck tesla toyota honda ford bmw mileage dealership
    product shopping: amazon ebay laptop smartphone headphones furniture appliance gadget
    beauty: makeup cosmetics skincare perfume
    food: pizza burger sushi pasta salad soup chicken snack grocery
    drink: coffee tea wine beer cocktail juice
    animal: dog cat pet bird wildlife species
    plant: garden flower tree crop soil
    environment: carbon emission pollution sustainability recycling
    earthquake: seismic tremor quake
    astrology horoscope: zodiac tarot
    politics government: election parliament congress senate vote president minister
    religion: bible quran church prayer
    physics: velocity acceleration momentum friction gravity magnetic
    chemistry: molecule compound molar acid
    biology: gene dna cell enzyme
    geometry: triangle circle rectangle polygon sphere
    statistics: median variance deviation regression correlation
    language: grammar vocabulary pronunciation spelling fluent
    writing text: essay paragraph proofread poem story
    health: sleep stress anxiety meditation wellness therapy
    time: clock timezone hour
"""
