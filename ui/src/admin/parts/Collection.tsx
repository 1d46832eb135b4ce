/** The pattern of most admin pages: a list, a form for a new or an open item, and deletion. */

import { useQuery } from "@tanstack/react-query";
import { Plus, SearchX, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { address, type Query, withQuery } from "@/data/addresses";
import { navigate, useQueryState, useQueryString } from "@/data/location";
import type { Paged } from "@/data/rpc";
import { counted } from "@/data/text";
import { IconButton, LinkButton } from "@/kit/Button";
import { ConfirmDialog, Dialog } from "@/kit/Dialog";
import { EmptyState, ErrorState } from "@/kit/feedback";
import { SearchInput } from "@/kit/fields";
import { Toolbar } from "@/kit/Page";
import { type Column, Table } from "@/kit/Table";
import { Section, usePlace } from "./Section";
import { useChange } from "./useChange";

/** What a page's form is given: no item for a new one. */
export interface Editing<Item> {
  item?: Item;
  onClose(): void;
}

interface Removal<Item> {
  may(item: Item): boolean;
  run(item: Item): Promise<unknown>;
  /** What will follow from it. */
  consequence: string;
  verb?: "Delete" | "Revoke";
}

interface Props<Item> {
  noun: string;
  rows: Paged<Item>;
  /** Unique, and the first column. */
  idOf(item: Item): string;
  /** The first column's header. */
  idHeader?: string;
  /** In place of the id in the first column. */
  nameOf?(item: Item): string;
  /** What follows the noun in a sentence about one, if not its name. */
  describe?(item: Item): string;
  badges?(item: Item): ReactNode;
  columns: readonly (Column<Item> | false)[];
  /** For a list that is read whole and searched here. Otherwise the page sends `useSearchText`. */
  wordsOf?(item: Item): readonly string[];
  /** Whose they are, if one team's. */
  team?: string;
  filters?: ReactNode;
  actions?: ReactNode;
  /** What to do if there are none. */
  whenEmpty: ReactNode;
  mayCreate?: boolean;
  form?(editing: Editing<Item>): ReactNode;
  opening?: { may(item: Item): boolean; read(id: string): Promise<Item | undefined> };
  removal?: Removal<Item>;
  rowAction?(item: Item): ReactNode;
}

export function useSearchText(): string {
  return useQueryState("q")[0].trim();
}

export function Collection<Item>(props: Props<Item>) {
  const { noun, idOf, nameOf = idOf, wordsOf, team, form, opening, removal, rowAction } = props;
  const { describe = nameOf } = props;
  const { section, id } = usePlace();
  const query = useQueryString();
  const [typed, setTyped] = useQueryState("q");
  const [doomed, setDoomed] = useState<Item>();

  const here = (segments: string[], more: Query = {}) =>
    address(["admin", section, ...segments]) + withQuery(`${query}`, { new: null, ...more });
  const hrefOf = (item: Item) => (opening?.may(item) ? here([idOf(item)], { team }) : undefined);
  const onClose = () => navigate(here([]));

  const text = typed.trim().toLowerCase();
  const matches = (item: Item) => wordsOf?.(item).some((each) => each.toLowerCase().includes(text));
  const items = wordsOf && text ? props.rows.items.filter(matches) : props.rows.items;
  const total = wordsOf ? items.length : props.rows.total;

  const first: Column<Item> = {
    header: props.idHeader ?? "Name",
    width: "minmax(9rem, 1.3fr)",
    cell(item) {
      const href = hrefOf(item);
      const shown = { className: "truncate", title: nameOf(item), children: nameOf(item) };
      return (
        <>
          {href ? <Link href={href} {...shown} /> : <span {...shown} />}
          {props.badges?.(item)}
        </>
      );
    },
  };
  const hasButtons = items.some((item) => removal?.may(item) || rowAction?.(item));
  const last: Column<Item> | false = hasButtons && {
    header: "Actions",
    hideHeader: true,
    align: "end",
    width: rowAction ? "4rem" : "2rem",
    cell: (item) => (
      <>
        {rowAction?.(item)}
        {removal?.may(item) && (
          <IconButton
            size="small"
            icon={Trash2}
            label={`${removal.verb ?? "Delete"} the ${noun} ${describe(item)}`}
            onClick={() => setDoomed(item)}
          />
        )}
      </>
    ),
  };
  const add = props.mayCreate && (
    <LinkButton variant="primary" icon={Plus} href={here([], { team, new: 1 })}>
      New {noun}
    </LinkButton>
  );
  const empty = text ? (
    <EmptyState icon={SearchX} title={`No ${noun} matches`}>
      Try a shorter search.
    </EmptyState>
  ) : (
    <EmptyState title={`No ${noun}s`}>{props.whenEmpty}</EmptyState>
  );

  return (
    <Section actions={add}>
      <Toolbar end={props.actions}>
        <SearchInput label={`Search ${noun}s`} value={typed} onChange={setTyped} />
        {props.filters}
        {Boolean(total) && (
          <span className="muted small hide-on-phone">
            {props.rows.isTotalCapped && "Over "}
            {counted(total ?? 0, noun)}
          </span>
        )}
      </Toolbar>
      <Table
        label={`${noun}s`}
        columns={[first, ...props.columns, last]}
        rows={{ ...props.rows, items }}
        rowKey={idOf}
        rowHref={hrefOf}
        empty={empty}
      />
      {form && id === undefined && query.has("new") && props.mayCreate && form({ onClose })}
      {form && opening && id !== undefined && (
        <Opened key={id} name={[section, team, id]} read={() => opening.read(id)} onClose={onClose}>
          {(item) => form({ item, onClose })}
        </Opened>
      )}
      {removal && doomed && (
        <Remove
          {...{ noun, removal }}
          item={doomed}
          name={describe(doomed)}
          onClose={() => setDoomed(undefined)}
        />
      )}
    </Section>
  );
}

/** The item is read afresh, and once: a later answer would not be what its form began with. */
function Opened<Item>(props: {
  name: unknown[];
  read(): Promise<Item | undefined>;
  onClose(): void;
  children(item: Item): ReactNode;
}) {
  const { data, error, refetch } = useQuery({
    queryKey: ["opened", ...props.name],
    queryFn: props.read,
    staleTime: "static",
    gcTime: 0,
  });
  if (data !== undefined) return props.children(data);
  if (!error) return <div aria-busy />;
  return (
    <Dialog size="small" title="This cannot be opened" onClose={props.onClose}>
      <ErrorState error={error} retry={refetch} />
    </Dialog>
  );
}

function Remove<Item>(props: {
  noun: string;
  name: string;
  item: Item;
  removal: Removal<Item>;
  onClose(): void;
}) {
  const { noun, name, item, removal, onClose } = props;
  const { verb = "Delete" } = removal;
  const change = useChange(async () => {
    await removal.run(item);
    onClose();
    return `${verb}d the ${noun} ${name}.`;
  });
  return (
    <ConfirmDialog
      danger
      title={`${verb} the ${noun} ${name}?`}
      description={removal.consequence}
      confirm={verb}
      action={change}
      onConfirm={change.mutate}
      onClose={onClose}
    />
  );
}
