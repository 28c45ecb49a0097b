-- The item numbers, limits and classes are those of the MANNERS experiment (UKEIAM/manners).

CREATE TABLE stays AS
SELECT stay_id::INT AS stay_id, subject_id::INT AS subject_id, intime::TIMESTAMP AS intime,
       los::DOUBLE AS los, dischtime::TIMESTAMP AS dischtime, hospital_expire_flag::INT AS died
FROM icustays JOIN admissions USING (hadm_id);

CREATE MACRO hours(since, until) AS (epoch(until::TIMESTAMP) - epoch(since::TIMESTAMP)) / 3600;

-- A charted value above `highest` is taken for a slip.
CREATE TABLE items AS
SELECT name, unnest(ids)::VARCHAR AS itemid, highest FROM (VALUES
    ('MAP', [220052, 220181, 225312], 200),
    ('SBP', [220050, 220179, 224167, 225309, 227243], 220),
    ('DBP', [220051, 220180, 224643, 225310, 227242], 180),
    ('pO2', [220224], 500),
    ('creatinine', [220615], 8),
    ('lactate', [225668], 15),
    ('ALT', [220644], 750),
    ('AST', [220587], 1000),
    ('FiO2', [223835], 100),
    ('GCS part', [220739, 223900, 223901], 6)
) AS listed(name, ids, highest);

-- The one pass over chartevents. What was charted in the hour before admission counts as hour 0.
CREATE TABLE charted AS
SELECT stays.stay_id, hours(intime, charttime) AS t, name, itemid, valuenum::DOUBLE AS value
FROM chartevents JOIN items USING (itemid) JOIN stays ON stays.stay_id = chartevents.stay_id::INT
WHERE t >= -1 AND t < 48 AND value > 0 AND value <= highest;

DELETE FROM stays WHERE stay_id NOT IN (
    SELECT stay_id FROM charted WHERE name = 'MAP' AND value <= 65
    GROUP BY stay_id HAVING count(*) >= 7
);

CREATE TABLE given AS
SELECT stays.stay_id, itemid::INT AS item, amount::DOUBLE AS amount,
       hours(intime, starttime) AS start, hours(intime, endtime) AS stop,
       -- A vasopressor's rate as micrograms of norepinephrine per kilogram and minute.
       rate::DOUBLE
       * CASE item WHEN 221906 THEN 1 WHEN 221289 THEN 1 WHEN 221749 THEN 0.45
                   WHEN 221662 THEN 0.01 WHEN 222315 THEN 5 END
       * CASE rateuom WHEN 'mg/kg/min' THEN 1000 WHEN 'units/hour' THEN 1 / 60
                      WHEN 'mcg/min' THEN 1 / nullif(patientweight::DOUBLE, 0) ELSE 1 END AS strength
FROM inputevents JOIN stays ON stays.stay_id = inputevents.stay_id::INT
WHERE start < 48;

CREATE TABLE events AS
SELECT stay_id, t, name, if(name = 'FiO2' AND value <= 1, 100 * value, value) AS value FROM charted
UNION ALL  -- eyes, speech and movement make a score only when charted together
SELECT stay_id, t, 'GCS', sum(value) FROM charted WHERE name = 'GCS part'
GROUP BY stay_id, t HAVING count(DISTINCT itemid) = 3 AND count(*) = 3
UNION ALL
SELECT stays.stay_id, hours(intime, charttime), 'urine', value::DOUBLE
FROM outputevents JOIN stays ON stays.stay_id = outputevents.stay_id::INT
WHERE value::DOUBLE > 0 AND itemid::INT IN
    (226557, 226558, 226559, 226561, 226563, 226566, 226567, 226627, 226631, 226632)
UNION ALL  -- fluid or blood that was given at once, which is recorded as one minute
SELECT stay_id, start, 'bolus', amount FROM given
WHERE item IN (220955, 220970, 225158, 225168, 225170)
  AND amount >= 250 AND round(60 * (stop - start)) = 1
UNION ALL  -- an infusion's dose in each hour that it overlaps
SELECT stay_id, h, 'vasopressor', strength * 60 * (least(stop, h + 1) - greatest(start, h))
FROM given JOIN range(-1, 48) AS clock(h) ON start < h + 1 AND stop > h WHERE strength > 0;

CREATE MACRO grade(value, middle, high) AS (value >= middle)::INT + (value >= high)::INT;

CREATE TABLE series AS
WITH wide AS (
    PIVOT (SELECT stay_id, greatest(floor(t), 0)::INT AS hour, name, value
           FROM events SEMI JOIN stays USING (stay_id) WHERE t >= -1 AND t < 48)
    ON name IN ('MAP', 'SBP', 'DBP', 'urine', 'pO2', 'creatinine', 'lactate', 'ALT', 'AST',
                'GCS', 'FiO2', 'bolus', 'vasopressor')
    USING min(value) AS min, avg(value) AS mean, sum(value) AS sum
)
SELECT stay_id, hour, MAP_min AS MAP, SBP_min AS SBP, DBP_min AS DBP,
       if(urine_sum > 1000, 1000, urine_sum) AS urine, pO2_mean AS pO2,
       creatinine_mean AS creatinine, lactate_mean AS lactate, ALT_mean AS ALT, AST_mean AS AST,
       round(GCS_mean)::INT AS GCS,
       if(FiO2_mean < 20, 0, floor(round(FiO2_mean, 6) / 10) - 1)::INT AS FiO2,
       grade(bolus_sum, 500, 1000) AS bolus, grade(vasopressor_sum, 8.4, 20.28) AS vasopressor
FROM wide ORDER BY stay_id, hour;

CREATE TABLE outcomes AS
SELECT stay_id, subject_id, 1 - died AS survival,
       (died = 0 OR hours(intime, dischtime) > 48)::INT AS survival_48h, los AS length_of_stay
FROM stays ORDER BY stay_id;
