"""Korean word lists. Tool names are English in nearly every catalogue, so a query's Korean words are translated."""

import re

# The verbs and endings with which a request is phrased, at the end of a word.
REQUEST_ENDING = re.compile(
    r"(?:알려|보여|해)? ?(?:주세요|주시겠어요|주실래요|줄래요?|줘요?|줄 수 있(?:어요?|나요|니))(?![가-힣])"
    r"|(?:합니다|입니다|습니다|인가요|인데|한데|싶어요?|싶은데|할래|할까요?|이야|나요|어요|에서|으로|까지|부터)(?![가-힣])"
)

# Each line is English words, and the Korean words that they translate or categorize.
GLOSSARY = """
    search find: 검색 찾아 찾고 찾기
    get: 조회 가져
    create: 생성 만들 작성
    add: 추가 등록
    delete remove: 삭제 지워 제거
    update modify: 수정 변경 업데이트
    convert: 변환 바꿔 바꾸 바꿀 환산
    calculate: 계산
    send: 전송 보내 발송
    cancel: 취소
    check: 확인 검사
    save: 저장
    start: 시작 실행
    stop: 중지 정지 종료
    set: 설정
    list: 목록 리스트
    compare: 비교
    analyze: 분석
    recommend: 추천
    summarize: 요약
    translate: 번역
    reserve book: 예약 예매
    order buy: 주문 구매 구입
    play: 재생 틀어
    download: 다운로드
    upload: 업로드
    sort: 정렬
    count: 개수 갯수 횟수
    random: 랜덤 무작위 난수 임의
    current: 현재 지금
    today: 오늘
    latest recent: 최신 최근
    near nearest: 근처 주변 가까운 인근
    popular trending: 인기 유행
    ranking: 순위 랭킹
    time: 시간 시각 몇시
    timezone: 시차 시간대
    date: 날짜 언제 며칠 요일
    calendar schedule event: 일정 캘린더 달력 스케줄 약속
    meeting: 회의 미팅
    alarm reminder: 알람 알림 깨워
    timer: 타이머
    memo note: 메모 노트
    task todo: 할일 작업 업무
    weather: 날씨 예보 우산
    temperature: 기온 온도 섭씨 화씨
    air quality dust: 미세먼지 대기질
    price: 가격 얼마 시세 비용 요금
    currency exchange: 환율 환전 통화 달러 유로 엔화 위안 원화
    cryptocurrency crypto: 코인 가상화폐 암호화폐 이더리움
    stock: 주식 주가 종목 증시 코스피
    bank account: 은행 계좌 통장
    balance: 잔액 잔고
    transfer money: 송금 이체 입금
    payment: 결제 지불 납부
    refund: 환불 환급
    loan: 대출
    interest: 이자 금리
    tax: 세금
    discount: 할인 세일
    invoice bill: 청구 송장 영수증
    salary: 월급 급여 연봉
    product: 상품 제품
    cart: 장바구니
    delivery shipping: 배송 배달 택배
    inventory: 재고
    review: 리뷰 후기 평점
    customer: 고객
    user: 사용자 회원
    password: 비밀번호 패스워드
    contact: 연락처
    phone call: 전화
    email: 메일
    message: 메시지 메세지
    file: 파일
    folder directory: 폴더
    document: 문서
    text: 텍스트 문자열 문장
    word: 단어
    image: 이미지 사진 그림
    video: 영상 비디오 유튜브
    music song: 음악 노래 가수 가사
    movie: 영화 배우 감독 개봉
    book: 도서 소설 저자 작가
    game: 게임
    sport: 스포츠 축구 야구 농구
    news: 뉴스 기사 소식
    recipe: 레시피 요리 조리
    food: 음식 메뉴 식사
    restaurant: 식당 맛집 음식점 레스토랑
    calorie nutrition: 칼로리 열량 영양
    exercise: 운동
    health: 건강 증상
    hospital: 병원 의사 진료
    weight: 체중 몸무게 무게
    age: 나이
    location: 위치 장소 지역
    address: 주소
    route directions: 경로 길찾기 가는길
    distance: 거리
    traffic: 교통
    walk: 도보 걸어
    car: 자동차 차량 운전
    taxi: 택시
    bus: 버스
    train: 기차 열차 지하철
    flight: 항공 비행
    hotel: 호텔 숙소 숙박
    travel: 여행 관광
    country: 나라 국가
    city: 도시
    area: 면적 넓이
    average: 평균
    unit: 단위
    status: 상태
    error: 오류 에러
    report: 보고서 리포트
    database: 데이터베이스
    server: 서버
"""
