// A list is seen once half of it, or half a screen of it, has been in view for a second.

const LOOK_EVERY_MS = 250;
const LOOKS = 5;

function isInView(element) {
  const { top, bottom, left, right, width, height } = element.getBoundingClientRect();
  const share = (start, end, size, screen) => (Math.min(end, screen) - Math.max(start, 0)) / Math.min(size, screen);
  return (
    !document.hidden &&
    element.checkVisibility?.({ visibilityProperty: true, opacityProperty: true }) !== false &&
    share(top, bottom, height, innerHeight) >= 0.5 &&
    share(left, right, width, innerWidth) >= 0.5
  );
}

// Gives a function that stops the watching. It costs nothing while the element is off the screen.
export function whenSeen(element, onSeen) {
  let timer;
  const observer = new IntersectionObserver((changes) => {
    clearInterval(timer);
    let looks = 0;
    const look = () => {
      looks = isInView(element) ? looks + 1 : 0;
      if (looks === LOOKS) onSeen();
    };
    if (changes.at(-1).isIntersecting) timer = setInterval(look, LOOK_EVERY_MS);
  });
  observer.observe(element);
  return () => {
    clearInterval(timer);
    observer.disconnect();
  };
}
