// A grid of any length. Only the cells in and near sight are in the document.

const LEAST_WIDTH = 200, LEAST_COLUMNS = 2;
const PICTURE_SHAPE = 0.72, BELOW_PICTURE = 135;
const SPARE_ROWS = 2;

export class WindowedGrid {
  items = [];
  cells = new Map();  // By item.
  columns = LEAST_COLUMNS;
  #width = 0;
  #height = 0;

  // `create(item, index)` gives an object with a `node` and a `remove()`. `drawn()` follows each drawing.
  constructor(scroller, canvas, create, drawn) {
    Object.assign(this, {scroller, canvas, create, drawn});
    scroller.addEventListener("scroll", () => this.draw(), {passive: true});
    new ResizeObserver(() => this.#measure()).observe(scroller);
  }

  // The index of the first item of which most is in sight.
  get first() {
    return this.#height ? Math.round(this.scroller.scrollTop / this.#height) * this.columns : 0;
  }

  show(items, scrollTop = 0) {
    for (const cell of this.cells.values()) cell.remove();
    this.cells.clear();
    this.items = items;
    this.#stretch();
    this.scroller.scrollTop = scrollTop;
    this.draw();
  }

  // Takes `items` only if that leaves every cell in its place, and says whether it did.
  replaceOutOfSight(items) {
    const isStill = [...this.cells.keys()].every((item) => items[this.items.indexOf(item)] === item);
    if (isStill) this.#take(items);
    return isStill;
  }

  append(items) {
    this.#take(this.items.concat(items));
  }

  #take(items) {
    this.items = items;
    this.#stretch();
    this.draw();
  }

  // Whether the picture of that item can be seen.
  isInSight(index) {
    const middle = this.#top(index) + (this.#height - BELOW_PICTURE) / 2 - this.scroller.scrollTop;
    return middle >= 0 && middle <= this.scroller.clientHeight;
  }

  reveal(index) {
    const top = this.#top(index);
    const least = top + this.#height - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(top, Math.max(least, this.scroller.scrollTop));
    this.draw();
  }

  draw() {
    const {scrollTop, clientHeight} = this.scroller;
    if (!this.#height || !clientHeight) return;
    const start = Math.max(0, Math.floor(scrollTop / this.#height) - SPARE_ROWS) * this.columns;
    const end = (Math.ceil((scrollTop + clientHeight) / this.#height) + SPARE_ROWS) * this.columns;
    const near = this.items.slice(start, end);
    for (const [item, cell] of this.cells) {
      if (near.includes(item)) continue;
      cell.remove();
      this.cells.delete(item);
    }
    let previous = null;  // The document keeps the grid's order, for Tab and for screen readers.
    near.forEach((item, offset) => {
      const index = start + offset;
      if (!this.cells.has(item)) {
        this.cells.set(item, this.create(item, index));
        const {node} = this.cells.get(item);
        if (previous) previous.after(node);
        else this.canvas.prepend(node);
      }
      previous = this.cells.get(item).node;
      previous.style.top = `${this.#top(index)}px`;
      previous.style.left = `${(index % this.columns) * this.#width}px`;
    });
    this.drawn();
  }

  #top(index) {
    return Math.floor(index / this.columns) * this.#height;
  }

  #stretch() {
    this.canvas.style.height = `${Math.ceil(this.items.length / this.columns) * this.#height}px`;
  }

  #measure() {
    const room = this.canvas.clientWidth;
    if (!room) return;
    const columns = Math.max(LEAST_COLUMNS, Math.floor(room / LEAST_WIDTH));
    const width = Math.floor(room / columns);
    if (width !== this.#width || columns !== this.columns) {
      const first = this.first;
      this.columns = columns;
      this.#width = width;
      this.#height = Math.round(width * PICTURE_SHAPE) + BELOW_PICTURE;
      this.canvas.style.setProperty("--width", `${this.#width}px`);
      this.canvas.style.setProperty("--height", `${this.#height}px`);
      this.#stretch();
      this.scroller.scrollTop = this.#top(first);
    }
    this.draw();
  }
}
