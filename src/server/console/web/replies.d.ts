// What the routes in ../api.rs answer. Only the type checker reads this file.

export type Estimate = { mean: number; low: number; high: number };
export type Listed = [name: string, values: string[]][];
export type Titles = Record<string, string | null>;
export type Card = { id: string; title: string | null; properties: Listed };
export type Match = { id: string; title: string | null; events: number };

export type Status = {
  now: string;
  engine: {
    app: string;
    indexName: string;
    index: string;
    model: { id: string; finished: string | null } | null;
    problem: string | null;
    scenarios: string[];
    trainings: Training[];
  };
  trainer: { isBusy: boolean } | null;
  traffic: Traffic;
};

export type Traffic = {
  queries: number;
  failed: number;
  results: number;
  backfilled: number;
  latency: [seconds: number, queries: number][];
};

export type Training = {
  id: string;
  state: "running" | "failed" | "serving" | "kept" | "retired";
  label: string;
  started: string;
  finished: string | null;
  summary: Summary | null;
  error: string | null;
};

export type Signal = { name: string; correlators: number; share: number | null };

export type Summary = {
  items: number;
  indicators: (Signal & { events: number; users: number; items: number })[];
  methods: Signal[];
  holdOut: HoldOut | null;
  dropped: string[];
  notes: string[];
  warnings: string[];
  stages: [name: string, seconds: number][];
};

export type HoldOut = {
  heldOut: string;
  users: number;
  k: number;
  ndcg: Estimate;
  popularityNdcg: Estimate;
  priorShare: number;
};

export type NameVolume = { name: string; total: number; daily: number[] };
export type Volume = { lastDay: string; names: NameVolume[]; asOf: string };

export type Explanation = {
  events?: { source: string; event: string; item: string; contribution: number }[];
  otherEvents?: number;
  prior?: number;
  backfill?: { ranking: string; value?: number };
  explored?: boolean;
  multipliers: { rule: string; factor: number }[];
};

export type ItemScore = { item: string; score: number; source?: string; explanation?: Explanation };
export type WhyNot = { item: string; rule?: string; rank?: number; score?: number; reason: string };

export type Rehearsal = {
  reply: { itemScores: ItemScore[]; variant?: string; whyNot?: WhyNot; notes?: string[] };
  cards: Card[];
  titles: Titles;
  needsKey: boolean;
};

export type ItemSheet = Card & {
  deleted: boolean;
  prior: number;
  ranks: [ranking: string, value: number][];
  signals: { name: string; total: number; strongest: [term: string, weight: number][] }[];
  titles: Titles;
};

export type Interests = Record<string, { value: string; score: number }[]>;

export type UserSheet = {
  properties: Listed;
  history: { event: string; item: string | null; time: string }[];
  profile: { events: number; shortTerm: Interests; longTerm: Interests };
  titles: Titles;
};

export type Accuracy = "ndcg" | "map" | "precision" | "recall" | "hitRate";

export type Measured = Record<Accuracy, Estimate> & {
  name: string;
  ndcgOverEngine?: Estimate;
  coverage: number;
  gini: number;
  novelty: number;
  backfillShare: number;
};

export type QueryReport = {
  query: "user" | "item" | "itemSet";
  cases: number;
  results: Measured[];
};

export type Evaluation = {
  finished: string;
  file: string;
  k: number;
  heldOut: string;
  folds: number;
  queries: QueryReport[];
  indicators: { name: string; ndcgAdded: Estimate }[];
  ratings?: { signal: string; rmse: number; rmseOfBiases: number; rmseOfMean: number }[];
};

export type Replies = {
  status: Status;
  volume: Volume;
  properties: Listed;
  items: Match[];
  item: ItemSheet;
  users: Match[];
  user: UserSheet;
  evaluation: Evaluation | null;
  query: Rehearsal;
  train: null;
  rollback: null;
};
